// Sorts the slots that `route` filled by expert.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/slot_table.hpp>
#include <llmkit/kernels/grouping.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/executor.hpp>
#include <string_view>

namespace llmkit {
namespace detail {

template <bool InShared, class On, class Id>
void run_grouping(On& on, const grouping_job<Id>& job, const placing& into) {
  const grouping_layout& layout = job.layout;
  const auto grid = [&](std::size_t words) {
    return block_grid{layout.blocks, layout.warps, InShared ? words * sizeof(std::uint32_t) : 0};
  };
  if (layout.counts_first)
    executor<On>::run(on, grid(static_cast<std::size_t>(layout.experts)), count_work<Id, InShared>{job});
  executor<On>::run(on, grid(layout.table_words()), place_work<Id, InShared>{job, into});
}

}  // namespace detail

/// Lists the slots of `ids`, which has a row for each token, by expert. It is stable, so the result is always the same.
template <detail::place On, detail::id_matrix Ids>
void group_by_expert(On&& on, const Ids& ids, const expert_grouping& grouping, const grouping_outputs& out) {
  using place = detail::executor_of<On>;
  const detail::slot_table table("ids", ids);
  const int slots = detail::count_slots(grouping, table.tokens, table.k);
  const auto layout = detail::lay_out_grouping(slots, grouping.experts, detail::has_warps<On>);
  const std::int64_t aligned = aligned_slot_count(grouping, table.tokens, table.k);
  if (aligned > max_count) {
    detail::refuse("with block ", grouping.block, " the aligned layout may have ", aligned, " entries; the most is ",
                   max_count);
  }

  detail::call_checker call(on, table.tokens, 0);
  call.reads("ids", table);
  const detail::input_array map = grouping.expert_map.entries;
  if (map.given()) call.reads("expert_map", map, std::max(map.size(), 1));
  call.may_write("offsets", out.offsets, layout.experts + 1);
  call.may_write("slots", out.slots, layout.slots);
  call.may_write("places", out.places, layout.slots);
  call.may_write("aligned_slots", out.aligned_slots, aligned);
  call.may_write("aligned_places", out.aligned_places, layout.slots);
  call.may_write("block_experts", out.block_experts, aligned / grouping.block);
  call.may_write("padded_total", out.padded_total, 1);
  call.may_write("counts", out.counts, layout.experts);
  call.may_write("overload", out.overload, 1);
  if (!call.has_output()) detail::refuse("group_by_expert has no output; give it at least one");

  std::uint32_t* scratch = place::scratch(on, layout.scratch_bytes());
  const std::size_t words_to_align =
      -reinterpret_cast<std::uintptr_t>(scratch) % layout.count_alignment / sizeof(*scratch);
  if (layout.counts_first) scratch += words_to_align;
  using id = Ids::value_type;
  const detail::slot_experts<id> expert_of{ids.data_handle(), table.tokens > 1 ? table.stride - table.k : 0,
                                           detail::divisor(table.k), id_view(map), layout.experts};
  const detail::grouping_job<id> job{expert_of, layout, scratch, scratch + layout.count_words()};
  const detail::placing into{out, detail::divisor(grouping.block), grouping.capacity, static_cast<int>(aligned)};
  if (layout.tables_fit_block()) {
    detail::run_grouping<true>(on, job, into);
  } else {
    detail::run_grouping<false>(on, job, into);
  }
}

}  // namespace llmkit
