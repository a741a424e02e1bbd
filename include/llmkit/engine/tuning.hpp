// How a batch is laid over a GPU, and the scratch memory that this takes. No result depends on these numbers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/engine/storage.hpp>

namespace llmkit::detail {

inline constexpr int block_threads = 512;
inline constexpr int blocks_per_multiprocessor = 2;

/// Only batches up to this size have their rows split over several blocks. Each such row has a ticket.
inline constexpr int max_split_rows = 256;
inline constexpr int max_splits = 32;

/// With fewer tiles than this for each block, the meeting costs more than the split saves.
inline constexpr int min_tiles_per_split = 32;
inline constexpr int min_tiles_to_split = 128;

constexpr bool may_split(int rows, int width) {
  return rows <= max_split_rows && tiles_in(width) >= min_tiles_to_split;
}

/// The blocks that read each row.
constexpr int choose_splits(int rows, int width, int multiprocessors) {
  if (!may_split(rows, width)) return 1;
  return std::clamp(std::min(multiprocessors / rows, tiles_in(width) / min_tiles_per_split), 1, max_splits);
}

/// Scratch starts with the tickets, in one place for every shape of batch. The rows' summaries follow.
inline constexpr std::size_t ticket_bytes = max_split_rows * sizeof(std::uint32_t);

constexpr std::size_t summary_floats(int width) { return 2 * static_cast<std::size_t>(tiles_in(width)); }

/// Enough for every batch of at most this many rows and this width.
constexpr std::size_t gpu_scratch_bytes(int rows, int width) {
  if (rows == 0 || !may_split(1, width)) return 0;
  const int spilling_rows = tiles_in(width) > resident_tiles ? rows : std::min(rows, max_split_rows);
  return ticket_bytes + static_cast<std::size_t>(spilling_rows) * summary_floats(width) * sizeof(float);
}

}  // namespace llmkit::detail
