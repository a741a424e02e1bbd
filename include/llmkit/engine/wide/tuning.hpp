// How a batch is laid over a GPU. No result depends on it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/engine/wide/overlay/arena.hpp>

namespace llmkit::detail {

/// For narrower rows, merging the blocks' parts costs more than the split saves.
inline constexpr int min_tiles_to_split = 128;

constexpr bool may_split(int rows, int width) {
  return rows <= max_split_rows && tiles_in(width) >= min_tiles_to_split;
}

LLMKIT_HOST_DEVICE constexpr int tiles_per_split(int width, int splits) {
  return (tiles_in(width) + splits - 1) / splits;
}

/// All that a kernel is told about its grid.
struct grid_layout {
  launch_shape shape;
  int tiles_per_split = 0;
  int staggered_rows = 0;
  int delay_per_row = 0;  ///< In cycles, for the staggered rows.
  std::uint32_t* tickets = nullptr;
  float* summaries = nullptr;
  std::size_t floats_per_row = 0;
  std::uint32_t shared_bytes = 0;  ///< Dynamic shared memory.
  std::byte* global_overlays = nullptr;
  std::uint32_t global_bytes_per_row = 0;
  overlay_pool pool = {};  ///< In place of memory for each row.
};

/// After its read, a row is finished by one block while that block's share of the memory bus idles. Large blocks finish
/// sooner; many small ones overlap one row's finish with another's read.
constexpr launch_shape choose_shape(int rows, int width, int element_bytes, int multiprocessors, const demand& wanted) {
  const bool has_overlay = wanted.masks || wanted.touches > 0;
  constexpr int least_tiles_each = 40;
  constexpr int long_row_bytes = 384 << 10;
  const auto splits = [&](int most) { return may_split(rows, width) ? std::clamp(most, 1, max_splits) : 1; };
  if (rows <= multiprocessors) {
    // On four-byte scores, half of the multiprocessors already fill the bus, unless they add up moments or
    // look at every score twice for a long list.
    const int spare = multiprocessors / rows;
    const bool bins_all = !bounds_by_tiles(wanted.count, tiles_in(width)) && wanted.count <= max_long_count;
    const bool bus_is_full = spare <= 2 && element_bytes == 4 && !wanted.moments && !bins_all;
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

/// The speeds of an architecture's memory bus and clock. Where they have not been measured, no block is delayed.
struct bus_policy {
  int bytes_per_cycle = 0;
};

constexpr bus_policy bus_policy_for(int major_architecture) {
  return major_architecture == 9 ? bus_policy{.bytes_per_cycle = 1500} : bus_policy{};
}

/// A block with an overlay spends too long off the bus for `turns_ahead` to part it from the others. Such blocks start
/// one after another instead, over part of the time in which the bus could deliver their rows.
constexpr int delay_per_row(bus_policy bus, const demand& wanted, int width, int element_bytes) {
  if (bus.bytes_per_cycle == 0) return 0;
  const int eighths = wanted.touches > 0 ? (wanted.moments ? 7 : 5) : (wanted.masks ? 3 : 0);
  return width * element_bytes / bus.bytes_per_cycle * eighths / 8;
}

/// The dynamic shared memory that each of so many blocks on a multiprocessor may have; negative if they do not fit.
constexpr int room_for_overlay(int blocks, shared_memory_limits limits) {
  constexpr int fixed_bytes = sizeof(row_storage) + 512;
  constexpr int reserved_by_driver = 1024;
  // Rows stream through L1, of which GPUs with more than this let shared memory take nearly all.
  const int left_for_cache = limits.per_multiprocessor > 128 << 10 ? 32 << 10 : 0;
  const int share = (limits.per_multiprocessor - left_for_cache) / blocks - reserved_by_driver;
  return std::min(share, limits.per_block) - fixed_bytes;
}

/// Makes blocks larger, and so fewer, until shared memory holds enough of them to use all of a multiprocessor's
/// registers. Each has room for the bitmaps of an overlay, without which every tile would wait for global memory.
constexpr int threads_that_fit(int threads, overlay_size wanted, shared_memory_limits limits) {
  const auto least_room = static_cast<int>(std::min<std::size_t>(wanted.kept, 32 << 10));
  while (threads < max_block_threads && room_for_overlay(max_block_threads / threads, limits) < least_room)
    threads *= 2;
  return threads;
}

/// The dynamic shared memory for a block's overlay.
constexpr std::uint32_t choose_shared_bytes(overlay_size wanted, int threads, shared_memory_limits limits) {
  constexpr std::size_t lent_bytes = sizeof(row_storage::first_overlay);
  const auto room = static_cast<std::size_t>(std::max(0, room_for_overlay(max_block_threads / threads, limits)));
  return static_cast<std::uint32_t>(std::min(room, wanted.borrowed <= lent_bytes ? wanted.kept : wanted.total()));
}

constexpr std::size_t least_pool_bytes(std::size_t row_bytes) {
  constexpr std::size_t usable_units = overlay_pool::ring_units - overlay_pool::sector_units;
  return row_bytes + (row_bytes / usable_units / arena_alignment + 1) * arena_alignment * overlay_pool::ring_units;
}

/// The global memory for the overlays of a batch whose rows may each need `row_bytes`. If it is less than all rows
/// may need, they share it as an `overlay_pool`.
constexpr std::size_t global_overlay_bytes(std::size_t rows, std::size_t row_bytes) {
  constexpr std::size_t most_rows_at_once = 384;  // two on each multiprocessor of the largest GPU
  constexpr std::size_t usual_most = std::size_t{112} << 20;
  return std::min(rows * row_bytes,
                  std::max(least_pool_bytes(row_bytes), std::min(most_rows_at_once * row_bytes, usual_most)));
}

constexpr overlay_pool pool_in(std::byte* memory, std::size_t bytes, std::uint32_t row_bytes, std::uint32_t* counters) {
  const auto units = static_cast<std::uint32_t>((bytes - row_bytes) / overlay_pool::ring_units / arena_alignment);
  return {memory, counters, units * arena_alignment, row_bytes};
}

/// Any row has room for its entropy, which `score_tokens` may ask for.
LLMKIT_HOST_DEVICE constexpr std::size_t summary_floats(int width, bool moments) {
  return (moments ? 4 : 3) * static_cast<std::size_t>(tiles_in(width));
}

/// For a team that has a row to itself. It keeps what follows aligned.
LLMKIT_HOST_DEVICE constexpr std::size_t global_summary_bytes(int width, bool moments) {
  return needs_global_summaries(width) ? (summary_floats(width, moments) + 3) / 4 * 4 * sizeof(float) : 0;
}

}  // namespace llmkit::detail
