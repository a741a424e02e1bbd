// How a selection by counting is laid over a place, and the memory that this takes. No result depends on it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/divisor.hpp>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/engine/common/count_space.hpp>
#include <llmkit/engine/top_k/binned_search.hpp>

namespace llmkit::detail {

inline constexpr int max_count_threads = 512;

/// On a GPU, rows up to this width are ranked directly.
inline constexpr int max_ranked_width = 128;

/// A block's memory holds a list of this many keys, and the bitmap of this many ids. Wider rows keep theirs in scratch.
inline constexpr int max_listed = 4864;
inline constexpr int max_shared_bitmap = 163'840;

static_assert(sizeof(count_storage) + max_listed * sizeof(key) + max_shared_bitmap / 8 <= max_large_block_bytes);

/// A row that several blocks share takes this many tickets.
inline constexpr int tickets_per_split_row = 4;
inline constexpr int max_split_selections = max_split_rows / tickets_per_split_row;

/// A shorter row is done sooner by one block than several could merge their parts.
inline constexpr int min_tiles_to_share = 256;
inline constexpr int min_tiles_to_halve = 2048;
inline constexpr int least_tiles_to_a_part = 64;

/// The blocks that a row of this width has work for.
LLMKIT_HOST_DEVICE constexpr int useful_splits(int width) {
  return tiles_in(width) < min_tiles_to_share ? 1 : smaller(tiles_in(width) / least_tiles_to_a_part, max_splits);
}

constexpr std::size_t bitmap_bytes(int width) { return static_cast<std::size_t>(tiles_in(width)) * (tile_width / 8); }

/// The keys that the blocks of a row can list together.
constexpr int joint_list_capacity(int width) { return std::max(max_listed, tiles_in(width) * (tile_width / 16)); }

struct count_layout {
  divisor splits;
  std::uint32_t space_bytes = 0;  ///< Of the block's memory, before the bitmap.
  std::uint32_t shared_bitmap_bytes = 0;
  int joint_capacity = 0;

  std::size_t global_bitmap_bytes = 0;  ///< For each row.

  [[nodiscard]] constexpr std::size_t block_bytes() const { return space_bytes + shared_bitmap_bytes; }
};

constexpr count_layout lay_out_count(int width, int splits) {
  const int listed = std::min(static_cast<int>(std::bit_ceil(static_cast<unsigned>(width))), max_listed);
  const bool fits_shared = width <= max_shared_bitmap;
  return {.splits = divisor(splits),
          .space_bytes = static_cast<std::uint32_t>(sizeof(count_storage) +
                                                    static_cast<std::size_t>(std::max(listed, 256)) * sizeof(key)),
          .shared_bitmap_bytes = fits_shared ? static_cast<std::uint32_t>(bitmap_bytes(width)) : 0,
          .joint_capacity = splits > 1 ? joint_list_capacity(width) : 0,
          .global_bitmap_bytes = splits > 1 || !fits_shared ? bitmap_bytes(width) : 0};
}

/// The parts of `forced` that are not 0 go first, as far as they are possible.
constexpr launch_shape choose_count_shape(int rows, int width, int multiprocessors, launch_shape forced) {
  constexpr int entries_each = 8;
  // Every warp runs all phases, so with rows to spare several small blocks get more done than a large one.
  const int most = max_count_threads >> (rows > 2 * multiprocessors ? 2 : (rows > multiprocessors ? 1 : 0));
  const int threads = static_cast<int>(std::bit_ceil(static_cast<unsigned>(width / entries_each)));
  const int available = multiprocessors / rows;
  const bool is_worth_merging = available > 2 || tiles_in(width) >= min_tiles_to_halve;
  const int splits = forced.splits > 0 ? forced.splits : (is_worth_merging ? available : 1);
  return {forced.threads > 0 ? forced.threads : std::clamp(threads, 64, most),
          rows <= max_split_selections ? std::clamp(splits, 1, useful_splits(width)) : 1};
}

/// A thread holds 16 scores, so this many tiles are one turn of a full block.
inline constexpr int tiles_per_turn = max_count_threads / 8;

/// The size of cluster that a selection with one histogram would like.
constexpr int blocks_to_bin(int rows, int width, int multiprocessors) {
  const int turns = (tiles_in(width) + tiles_per_turn - 1) / tiles_per_turn;
  return std::min(multiprocessors / rows, turns == 1 ? 1 : std::max(turns, 8));  // up to 8 meet as quickly as 2
}

/// For a list in rank order.
inline constexpr int sort_buckets = 1024;

struct binned_layout {
  int threads = 0;
  std::uint32_t spare_bytes = 0;
  std::size_t block_bytes = 0;
  bool is_quick = false;  ///< On long parts, to count every score costs more than a guess and its wider range do.

  [[nodiscard]] constexpr bool fits() const { return block_bytes <= max_large_block_bytes; }
};

/// `sorted` is the length of a list in rank order, or 0.
constexpr binned_layout lay_out_bins(int rows, int width, int blocks, int multiprocessors, int sorted) {
  constexpr int most_staged = 4096;
  const int tiles = (tiles_in(width) + blocks - 1) / blocks;
  const int to_compact = std::min(tiles * tile_width, most_staged) / 32 * 33 * int{sizeof(int)};
  const int to_sort = sort_buckets * int{sizeof(int)} + std::min({sorted, width, max_listed}) * int{sizeof(key)};
  const auto spare = static_cast<std::uint32_t>((std::max(to_compact, sorted > 0 ? to_sort : 0) + 15) / 16 * 16);
  return {.threads = choose_count_shape(rows, tiles * tile_width, multiprocessors, {0, 1}).threads,
          .spare_bytes = spare,
          .block_bytes = sizeof(binned_storage) + spare + bitmap_bytes(tiles * tile_width),
          .is_quick = tiles <= (blocks > 2 ? 16 : (rows <= multiprocessors ? 4 : 2)) * tiles_per_turn};
}

/// Four threads rank a key, unless there are so many rows that they would wait for each other.
constexpr int threads_per_ranked_key(int rows, int multiprocessors) { return rows <= 4 * multiprocessors ? 4 : 1; }

}  // namespace llmkit::detail
