// How a batch is laid over a GPU, and the scratch memory that this takes. Tuned on an H100; no result depends on it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/engine/storage.hpp>

namespace llmkit::detail {

/// A multiprocessor runs this many of our threads, at 128 registers each. With fewer registers the engine spills,
/// which costs more than the further warps gain.
inline constexpr int max_block_threads = 512;

/// Only batches up to this size have their rows split over several blocks. Each such row has a ticket.
inline constexpr int max_split_rows = 256;
inline constexpr int max_splits = 32;

/// For narrower rows, the blocks' meeting costs more than the split saves.
inline constexpr int min_tiles_to_split = 128;

constexpr bool may_split(int rows, int width) {
  return rows <= max_split_rows && tiles_in(width) >= min_tiles_to_split;
}

struct launch_shape {
  int threads = max_block_threads;  ///< A power of two from 32 up.
  int splits = 1;                   ///< The blocks that read each row.
};

constexpr int tiles_per_split(int width, int splits) { return (tiles_in(width) + splits - 1) / splits; }

/// All that a kernel is told about its grid.
struct grid_layout {
  launch_shape shape;
  int tiles_per_split = 0;
  int staggered_rows = 0;
  std::uint32_t* tickets = nullptr;
  float* summaries = nullptr;
  std::size_t floats_per_row = 0;
};

/// After its read, a row is finished by one block while that block's share of the memory bus idles. Large blocks finish
/// sooner; many small ones overlap one row's finish with another's read.
constexpr launch_shape choose_shape(int rows, int width, int element_bytes, int multiprocessors) {
  constexpr int least_tiles_each = 32;
  constexpr int long_row_bytes = 384 << 10;
  const auto splits = [&](int wanted) { return may_split(rows, width) ? std::clamp(wanted, 1, max_splits) : 1; };
  if (rows <= multiprocessors) {
    // On four-byte scores, half of the multiprocessors already fill the bus.
    const int spare = multiprocessors / rows;
    const bool bus_is_full = spare <= 2 && element_bytes == 4;
    return {max_block_threads, splits(bus_is_full ? 1 : std::min(spare, tiles_in(width) / least_tiles_each))};
  }
  const bool finish_dominates = rows > 2 * multiprocessors && width * element_bytes < long_row_bytes;
  return {finish_dominates ? max_block_threads / 4 : max_block_threads / 2, 1};
}

/// How far a block prefetches. One turn fills the bus; much further, and L2 evicts lines before they are used.
///
/// Blocks that start together would also finish together, and leave the bus idle meanwhile. So if there are more rows
/// than fit the GPU at once, half of the first `staggered_rows` get a larger share of the bus than the other half.
LLMKIT_HOST_DEVICE constexpr int turns_ahead(int row, int staggered_rows, int element_bytes) {
  if (row >= staggered_rows) return 1;
  const int slow = element_bytes == 4 ? 0 : 1;
  return row < staggered_rows / 2 ? slow + 2 : slow;
}

inline constexpr int cpu_turns_ahead = 16;

/// Scratch starts with the tickets, in one place for every shape of batch. The rows' summaries follow.
inline constexpr std::size_t ticket_bytes = max_split_rows * sizeof(std::uint32_t);

constexpr std::size_t summary_floats(int width) { return 2 * static_cast<std::size_t>(tiles_in(width)); }

/// Enough for every batch of at most this many rows and this width.
constexpr std::size_t gpu_scratch_bytes(int rows, int width) {
  if (rows == 0 || !may_split(1, width)) return 0;
  const int spilling_rows = spills(width) ? rows : std::min(rows, max_split_rows);
  return ticket_bytes + static_cast<std::size_t>(spilling_rows) * summary_floats(width) * sizeof(float);
}

}  // namespace llmkit::detail
