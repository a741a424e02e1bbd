// Lists what a chain leaves of a row, for `route`: `k` distinct ids with their scores.
//
// They come in the order of the last `choose_by`, or else in rank order. `write(position, id, weight)` is called once
// for each position, by any thread. The functions are collective, and return whether any entry was live.
#pragma once

#include <cfloat>
#include <llmkit/engine/common/unused_ids.hpp>
#include <llmkit/engine/narrow/first.hpp>

namespace llmkit::detail {

template <class Row, class Write>
LLMKIT_DETAIL_INLINE bool list_narrow(Row& row, int k, Write write) {
  float* aside = row.shared().aside;
  cut_to_first(row, k);
  const auto swap_for_order = [&](float score, int id) {
    const float order = row.has_chosen ? aside[id] : score;
    aside[id] = score;
    return order;
  };
  const int live =
      rank_entries(row, -FLT_MAX, swap_for_order, [&](entry own, int rank) { write(rank, own.id, aside[own.id]); });
  const auto for_each_id = [&](auto visit) { row.for_each_live([&](float /*score*/, int id) { visit(id); }); };
  fill_with_unused(row.warp(), row.shared().is_used, live, k, for_each_id, write);
  return live > 0;
}

/// For a list on the fast path. As a rule the last cut has left just `k` entries, each in its lane. If not, it writes
/// nothing, and returns false.
template <class Row, class Write>
LLMKIT_DETAIL_INLINE bool list_if_ready(const Row& row, int k, Write write) {
  const auto& warp = row.warp();
  const entry own = row.own_entry();
  const entry ranked{row.has_chosen && own.score != removed ? row.shared().aside[own.id] : own.score, own.id};
  const entry before{warp.of_previous_lane(ranked.score), warp.of_previous_lane(ranked.id)};
  const bool is_listed = warp.thread_rank() < k;
  const bool is_amiss = is_listed & ((own.score == removed) | ranked.is_ahead_of(before));
  if (warp.any(is_amiss | row.is_unfinished | (row.length() != k))) return false;
  if (is_listed) write(warp.thread_rank(), own.id, own.score);
  return true;
}

}  // namespace llmkit::detail
