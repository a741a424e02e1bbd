// How slots are to be grouped by expert, and how that work is shared among blocks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <llmkit/core/divisor.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/engine/block_work.hpp>
#define KNOB(n, d) (std::getenv("K" n) ? std::atoi(std::getenv("K" n)) : (d))
namespace llmkit {
namespace detail {

/// A span or container of 32-bit or 64-bit integers. Left out, it is not `given`.
struct id_array {
  input_array entries;

  id_array() = default;

  template <sized_array_like Ids>
    requires wide_integer<element_of<Ids>>
  constexpr id_array(Ids&& ids) : entries(as_array(ids)) {}
};

}  // namespace detail

struct expert_grouping {
  /// With an `expert_map`, the local ones. A slot whose expert is not among them is not routed.
  int experts = 0;
  /// The aligned layout pads each expert's run to a multiple of this.
  int block = 1;
  /// For each global id its local one, or -1. An id past the map is not routed.
  detail::id_array expert_map = {};
  /// The most slots that an expert takes. Its latest are dropped.
  int capacity = INT32_MAX;
};

namespace detail {

/// Each warp takes a run of slots, and has a table with a counter for each expert. A block has four tables more.
struct grouping_layout {
  static constexpr int block_tables = 4;
  static constexpr int least_warps = 4;  ///< On a GPU their number is a multiple of this.
  static constexpr int max_warps = 16;
  static constexpr std::size_t count_alignment = 16;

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

  [[nodiscard]] std::size_t scratch_bytes() const {
    const std::size_t tables = tables_fit_block() ? 0 : static_cast<std::size_t>(blocks) * table_words();
    return (count_words() + tables) * sizeof(std::uint32_t) + (counts_first ? count_alignment : 0);
  }
};

/// Checks the grouping, and returns the number of slots.
inline int count_slots(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
  constexpr int max_slots = 1 << 30;
  if (grouping.experts < 1 || grouping.experts > max_width) {
    refuse("experts is ", grouping.experts, "; it must be 1 to ", max_width);
  }
  if (grouping.block < 1) refuse("block is ", grouping.block, "; it must be 1 or more");
  if (grouping.capacity < 0) refuse("capacity is ", grouping.capacity, "; it must be 0 or more");
  if (tokens < 0 || k < 1 || k > max_slots || tokens > max_slots / k) {
    refuse("there are ", tokens, " tokens with ", k, " experts each; each must have 1 or more, and all at most ",
           max_slots);
  }
  return static_cast<int>(tokens * k);
}

/// More slots never take less scratch.
inline grouping_layout lay_out_grouping(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k,
                                        bool has_warps) {
  const int most_blocks = KNOB("B", 64);  // each reads the counts of all
  const int slots_for_one_kernel = KNOB("S", 4096);
  const auto parts_of = [](int count, int size) { return (count + size - 1) / size; };
  const int slots = count_slots(grouping, tokens, k);
  const int experts = grouping.experts;
  grouping_layout layout{.slots = slots, .experts = experts, .slots_per_warp = slots, .experts_per_thread = experts};
  if (!has_warps) return layout;

  const int room = static_cast<int>(max_block_bytes / sizeof(std::uint32_t)) / experts - layout.block_tables;
  const int wanted = slots > KNOB("T", 16384) ? KNOB("W", layout.max_warps) : KNOB("V", 8);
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

}  // namespace detail

/// The entries of `aligned_slots`, enough however the tokens are routed. `block_experts` has one for each block of
/// them.
inline std::int64_t aligned_size(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
  const std::int64_t slots = detail::count_slots(grouping, tokens, k);
  const std::int64_t most = slots + std::min<std::int64_t>(slots, grouping.experts) * (grouping.block - 1);
  return most - most % grouping.block;
}

}  // namespace llmkit
