// How a batch is laid over a GPU, and the scratch memory that this takes. Tuned on an H100; no result depends on it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/demand.hpp>
#include <llmkit/engine/wide/overlay/arena.hpp>
#include <llmkit/engine/wide/storage.hpp>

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

LLMKIT_HOST_DEVICE constexpr int tiles_per_split(int width, int splits) {
  return (tiles_in(width) + splits - 1) / splits;
}

/// All that a kernel is told about its grid.
struct grid_layout {
  launch_shape shape;
  int tiles_per_split = 0;
  int staggered_rows = 0;
  int delay_per_row = 0;  ///< In nanoseconds, for the staggered rows.
  std::uint32_t* tickets = nullptr;
  float* summaries = nullptr;
  std::size_t floats_per_row = 0;
  std::uint32_t shared_bytes = 0;  ///< Dynamic shared memory.
  std::byte* global_overlays = nullptr;
  std::uint32_t global_bytes_per_row = 0;
};

/// After its read, a row is finished by one block while that block's share of the memory bus idles. Large blocks finish
/// sooner; many small ones overlap one row's finish with another's read.
constexpr launch_shape choose_shape(int rows, int width, int element_bytes, int multiprocessors, const demand& wanted) {
  const bool has_overlay = wanted.masks || wanted.touches > 0;
  constexpr int least_tiles_each = 40;
  constexpr int long_row_bytes = 384 << 10;
  const auto splits = [&](int most) { return may_split(rows, width) ? std::clamp(most, 1, max_splits) : 1; };
  if (rows <= multiprocessors) {
    // On four-byte scores, half of the multiprocessors already fill the bus, unless they add up moments.
    const int spare = multiprocessors / rows;
    const bool bus_is_full = spare <= 2 && element_bytes == 4 && !wanted.moments;
    return {max_block_threads, splits(bus_is_full ? 1 : std::min(spare, tiles_in(width) / least_tiles_each))};
  }
  const bool finish_dominates = rows > 2 * multiprocessors && width * element_bytes < long_row_bytes;
  return {finish_dominates && !has_overlay ? max_block_threads / 4 : max_block_threads / 2, 1};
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

/// A block with an overlay spends too long off the bus for that to part them. Those blocks start one after another
/// instead, over part of the time in which the bus could deliver their rows.
constexpr int delay_per_row(const demand& wanted, int width, int element_bytes) {
  constexpr int bytes_per_nanosecond = 3000;
  const int eighths = wanted.touches > 0 ? (wanted.moments ? 7 : 5) : (wanted.masks ? 3 : 0);
  return width * element_bytes / bytes_per_nanosecond * eighths / 8;
}

inline constexpr int cpu_turns_ahead = 16;

/// A GPU's shared memory, in bytes.
struct shared_memory_limits {
  int per_multiprocessor = 0;
  int per_block = 0;
};

/// The dynamic shared memory for a block's overlay. It leaves room for as many blocks as the registers do, and for some
/// L1 cache, through which the rows stream.
constexpr std::uint32_t choose_shared_bytes(overlay_size wanted, int threads, shared_memory_limits limits) {
  constexpr int fixed_bytes = sizeof(row_storage) + 512;
  constexpr int reserved_by_driver = 1024;
  constexpr int left_for_cache = 32 << 10;
  constexpr std::size_t lent_bytes = sizeof(row_storage) - offsetof(row_storage, maxima);
  const int share = (limits.per_multiprocessor - left_for_cache) / (max_block_threads / threads) - reserved_by_driver;
  const auto room = static_cast<std::size_t>(std::max(0, std::min(share, limits.per_block) - fixed_bytes));
  return static_cast<std::uint32_t>(std::min(room, wanted.borrowed <= lent_bytes ? wanted.kept : wanted.total()));
}

/// Scratch starts with the tickets, in one place for every shape of batch. The rows' summaries follow, and then their
/// overlays.
inline constexpr std::size_t ticket_bytes = max_split_rows * sizeof(std::uint32_t);

LLMKIT_HOST_DEVICE constexpr std::size_t summary_floats(int width, bool moments) {
  return (moments ? 4 : 2) * static_cast<std::size_t>(tiles_in(width));
}

/// For a team that has a row to itself. It keeps what follows aligned.
LLMKIT_HOST_DEVICE constexpr std::size_t global_summary_bytes(int width, bool moments) {
  return needs_global_summaries(width) ? (summary_floats(width, moments) + 3) / 4 * 4 * sizeof(float) : 0;
}

constexpr std::size_t summary_bytes(const demand& wanted, int rows, int width) {
  if (!may_split(1, width)) return 0;
  const int rows_in_scratch = needs_global_summaries(width) ? rows : std::min(rows, max_split_rows);
  return static_cast<std::size_t>(rows_in_scratch) * summary_floats(width, wanted.moments) * sizeof(float);
}

/// Enough for every batch of at most this many rows and this width.
constexpr std::size_t gpu_scratch_bytes(const demand& wanted, int rows, int width) {
  std::size_t bytes = static_cast<std::size_t>(rows) * overlay_size_for(wanted, width).total();
  if (bytes > 0) bytes += arena_alignment;
  bytes += summary_bytes(wanted, rows, width);
  return bytes == 0 ? 0 : ticket_bytes + bytes;
}

/// An operation of several kernels may pass this much for each row from one to the next, after the engine's scratch.
inline constexpr std::size_t row_note_bytes = 8;

/// Rejection sampling keeps what a drafter's chain leaves of one position as floats, in rows that start on 16 bytes.
constexpr int draft_stride(int width) { return (width + 3) / 4 * 4; }

constexpr std::size_t draft_score_bytes(int rows, int width) {
  return static_cast<std::size_t>(rows) * static_cast<std::size_t>(draft_stride(width)) * sizeof(float) + 16;
}

}  // namespace llmkit::detail
