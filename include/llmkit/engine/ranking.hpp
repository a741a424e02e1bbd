// Order statistics of a few keys, by counting: no step depends on another, so a team is done in one sweep.
#pragma once

#include <llmkit/core/keys.hpp>
#include <llmkit/engine/storage.hpp>

namespace llmkit::detail {

/// Collective over each warp. Calls `visit(key, rank)` once for each of `count` distinct keys; the largest has rank 0.
template <class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_rank(const Team& team, const key* keys, int count, Visit visit) {
  constexpr int lanes = Team::size >= 4 * shortlist_capacity ? 4 : Team::size >= 2 * shortlist_capacity ? 2 : 1;
  const int lane = team.rank() % lanes;
  const int in_warp = team.rank() % Team::warp_size / lanes;
  LLMKIT_DETAIL_NO_UNROLL
  for (int first = team.rank() / lanes - in_warp; first < count; first += Team::size / lanes) {
    const key own = keys[smaller(first + in_warp, count - 1)];
    int rank = 0;
    for (int other = lane; other < count; other += lanes) rank += keys[other] > own ? 1 : 0;
    rank = team.template reduce_lanes<lanes>(rank, [](int a, int b) { return a + b; });
    if (lane == 0 && first + in_warp < count) visit(own, rank);
  }
}

/// Collective. A key that at least `k` of `count` distinct keys reach, and seldom many more: the k-th largest of the
/// maxima of 128 strided groups. If there are fewer than `k` keys, it is below every real one.
template <class Team, class KeyAt>
LLMKIT_DETAIL_INLINE key bound_on_kth(const Team& team, row_storage& shared, int k, int count, KeyAt key_at) {
  constexpr int groups = shortlist_capacity;
  constexpr int lanes = Team::size > groups ? Team::size / groups : 1;
  const int lane = team.rank() % lanes;
  for (int group = team.rank() / lanes; group < groups; group += Team::size / lanes) {
    auto best = static_cast<key>(group);  // keeps empty groups distinct
    for (int i = group + lane * groups; i < count; i += groups * lanes) best = larger(best, key_at(i));
    best = team.template reduce_lanes<lanes>(best, [](key a, key b) { return larger(a, b); });
    if (lane == 0) shared.group_best[group] = best;
  }
  team.sync();
  for_each_rank(team, shared.group_best, groups, [&](key best, int rank) {
    if (rank == k - 1) shared.broadcast[0] = best;
  });
  team.sync();
  return shared.broadcast[0];
}

}  // namespace llmkit::detail
