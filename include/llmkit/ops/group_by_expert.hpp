// Sorts the slots that `route` filled by expert.
#pragma once

#include <algorithm>
#include <cstdint>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_experts.hpp>
#include <type_traits>

namespace llmkit {
/// Lists the slots of `ids`, which has a row for each token, by expert. It is stable, so the result is always the same.
template <detail::place On, detail::id_matrix Ids>
void group_by_expert(On&& on, const Ids& ids, const expert_grouping& grouping, const grouping_outputs& out) {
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

  using id = std::conditional_t<sizeof(typename Ids::value_type) == 4, std::int32_t, std::int64_t>;
  const detail::slot_experts<id> expert_of{reinterpret_cast<const id*>(ids.data_handle()),
                                           table.tokens > 1 ? table.stride - table.k : 0, detail::divisor(table.k),
                                           id_view(map), layout.experts};
  detail::run_grouping(on, expert_of, layout,
                       {out, detail::divisor(grouping.block), grouping.capacity, static_cast<int>(aligned)});
}

}  // namespace llmkit
