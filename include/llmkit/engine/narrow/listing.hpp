// Lists what a chain leaves of a row, for `route`: `k` distinct ids with their scores, from either engine.
//
// They come in the order of the last `choose_by`, or else in rank order. `write(position, id, weight)` is called once
// for each position, by any thread. The functions are collective, and return whether any entry was live.
#pragma once

#include <cfloat>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/narrow/first.hpp>
#include <llmkit/engine/wide/walk.hpp>

namespace llmkit::detail {

/// Fills the positions from `live` on with the lowest unused ids, which all lie below `k`.
template <class Warp, class ForEachId, class Write>
LLMKIT_DETAIL_INLINE void fill_with_unused(const Warp& warp, float* is_used, int live, int k, ForEachId for_each_id,
                                           Write write) {
  if (live == k) return;
  warp.sync();
  for_each_index(warp, k, [&](int id) { is_used[id] = 0; });
  warp.sync();
  for_each_id([&](int id) {
    if (id < k) is_used[id] = 1;
  });
  warp.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int id = warp.thread_rank(), next = live; next < k; id += Warp::size()) {
    const bool is_free = id < k && is_used[id] == 0;
    const scan_result counted = warp.exclusive_scan(is_free ? 1 : 0);
    if (is_free && next + counted.before < k) write(next + counted.before, id, 0.0f);
    next += counted.total;
  }
}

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
  fill_with_unused(row.warp(), row.shared().copy.of_id, live, k, for_each_id, write);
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

/// It walks the chain first. Only the first warp learns the result.
template <class Row, class Write>
LLMKIT_DETAIL_INLINE bool list_wide(Row& row, int k, Write write) {
  static_assert(max_top <= candidate_capacity && max_top <= resident_tiles);
  const walk_end end = walk(row, row.steps.rules(), false, false, [&] { return cut_access::unwrap(keep_first(k)); });
  const bool is_wide = end.listed == 0;
  const int count = smaller(is_wide && row.best != removed ? row.gather(row.floor) : end.list_size, k);
  row.team.sync();
  if (!row.in_first_warp()) return false;

  const auto warp = row.team.warp();
  row_storage& s = row.shared();
  key* keys = is_wide ? s.candidates : s.shortlist;
  float* weights = s.sums;
  const bool has_chosen = Row::features::may_choose && row.steps.with_role(warp, row.base_maps, step::ends_choice) != 0;
  int live = 0;
  warp.sync();
  for_each_index(warp, count, [&](int i) {
    const int id = id_of(keys[i]);
    weights[i] = is_wide ? row.mapped(score_of(keys[i])) : score_of(keys[i]);
    const float order = has_chosen ? row.base_of(id).aside : weights[i];
    keys[i] = make_key(weights[i] != removed ? order : removed, id);
    live += weights[i] != removed ? 1 : 0;
  });
  live = warp.total(live);
  warp.sync();
  for_each_prefix(
      warp, keys, count, [](int /*other*/) { return 1; },
      [&](int i, int rank) {
        if (rank < live) write(rank, id_of(keys[i]), weights[i]);
      });
  const auto for_each_id = [&](auto visit) {
    for_each_index(warp, count, [&](int i) {
      if (weights[i] != removed) visit(id_of(keys[i]));
    });
  };
  fill_with_unused(warp, s.maxima, live, k, for_each_id, write);
  return live > 0;
}

}  // namespace llmkit::detail
