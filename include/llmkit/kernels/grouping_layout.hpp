// How the work of grouping slots by expert is shared among blocks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/divisor.hpp>
#include <llmkit/core/launch_shape.hpp>

namespace llmkit::detail {

/// Each warp takes a run of slots, and has a table with a counter for each expert. A block has four tables more.
struct grouping_layout {
  static constexpr int block_tables = 4;
  static constexpr int least_warps = 4;  ///< On a GPU their number is a multiple of this.
  static constexpr int max_warps = 16;
  static constexpr int slots_for_small_blocks = 16384;

  int slots = 0;
  int experts = 0;
  int blocks = 1;
  int warps = 1;
  int slots_per_warp = 0;
  int experts_per_thread = 0;
  divisor by_experts = divisor();
  bool counts_first = false;  ///< Whether a kernel of its own counts each block's slots. Then blocks come in fours.

  [[nodiscard]] LLMKIT_HOST_DEVICE std::size_t table_words() const {
    return static_cast<std::size_t>(warps + block_tables) * static_cast<std::size_t>(experts);
  }

  [[nodiscard]] bool tables_fit_block() const { return table_words() * sizeof(std::uint32_t) <= max_block_bytes; }

  /// Each block's counts, for the others to read.
  [[nodiscard]] std::size_t count_words() const {
    return counts_first ? static_cast<std::size_t>(blocks) * static_cast<std::size_t>(experts) : 0;
  }

  [[nodiscard]] std::size_t global_table_words() const {
    return tables_fit_block() ? 0 : static_cast<std::size_t>(blocks) * table_words();
  }
};

inline grouping_layout lay_out_grouping(int slots, int experts, bool has_warps) {
  constexpr int most_blocks = 64;  // each reads the counts of all
  constexpr int slots_for_one_kernel = 4096;
  const auto parts_of = [](int count, int size) { return (count + size - 1) / size; };
  grouping_layout layout{.slots = slots, .experts = experts, .slots_per_warp = slots, .experts_per_thread = experts};
  if (!has_warps) return layout;

  const int room = static_cast<int>(max_block_bytes / sizeof(std::uint32_t)) / experts - layout.block_tables;
  const int wanted = slots > layout.slots_for_small_blocks ? layout.max_warps : layout.max_warps / 2;
  layout.warps = std::clamp(room / layout.least_warps * layout.least_warps, layout.least_warps, wanted);
  const int threads = 32 * layout.warps;
  layout.blocks = std::clamp(parts_of(slots, std::max(threads, experts)), 1, most_blocks);
  layout.counts_first = slots > slots_for_one_kernel && layout.blocks > 1;
  if (layout.counts_first) layout.blocks = 4 * parts_of(layout.blocks, 4);
  layout.slots_per_warp = 32 * parts_of(slots, threads * layout.blocks);
  layout.experts_per_thread = parts_of(experts, threads);
  layout.by_experts = divisor(experts);
  return layout;
}

}  // namespace llmkit::detail
