// Order statistics of a few keys, by counting: no comparison depends on another, so a team is done in one sweep.
#pragma once

#include <llmkit/core/keys.hpp>

namespace llmkit::detail {

/// Collective. The least of the threads' keys.
template <class Team>
LLMKIT_DETAIL_INLINE key least_across(const Team& team, key own) {
  return ~team.max(~own);
}

/// The threads that share the work for one key.
template <class Team>
inline constexpr int lanes_per_key = Team::warp_size == 1 ? 1 : 4;

/// Collective over each warp. The sum of `weight(j)` over the `j` below `count` whose `value_at(j)` exceeds `own`.
/// `Lanes` neighbouring threads have the same `own`, and take `AtOnce` values at a time, so `j` may pass `count`.
template <int Lanes, int AtOnce, class Team, class Value, class ValueAt, class Weight>
LLMKIT_DETAIL_INLINE auto weight_above(const Team& team, Value own, int count, ValueAt value_at, Weight weight) {
  using sum_type = decltype(weight(0));
  sum_type sum = 0;
  if constexpr (Team::warp_size == 1) {  // a CPU vectorises the plain loop
    for (int j = 0; j < count; ++j) sum += value_at(j) > own ? weight(j) : sum_type{0};
  } else {
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = team.thread_rank() % Lanes * AtOnce; first < count; first += Lanes * AtOnce) {
      Value others[AtOnce];  // all loads first, so that they overlap
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < AtOnce; ++i) others[i] = value_at(first + i);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < AtOnce; ++i) sum += others[i] > own ? weight(first + i) : sum_type{0};
    }
  }
  return team.template reduce_lanes<Lanes>(sum, [](sum_type a, sum_type b) { return a + b; });
}

/// The weight with which a sum is a rank.
struct count_each {
  LLMKIT_DETAIL_INLINE int operator()(int /*index*/) const { return 1; }
};

/// Collective over each warp. Calls `visit(i, sum)` once for each of `count` distinct keys `key_at(i)`, with the sum of
/// `weight(j)` over the larger keys.
template <class Team, class KeyAt, class Weight, class Visit>
LLMKIT_DETAIL_INLINE void for_each_prefix(const Team& team, int count, KeyAt key_at, Weight weight, Visit visit) {
  constexpr int lanes = lanes_per_key<Team>;
  const int in_warp = team.thread_rank() % Team::warp_size / lanes;
  const auto key_or_none = [&](int j) { return j < count ? key_at(j) : 0; };
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = team.thread_rank() / lanes; i - in_warp < count; i += Team::size() / lanes) {
    const auto sum = weight_above<lanes, 4>(team, key_at(smaller(i, count - 1)), count, key_or_none, weight);
    if (team.thread_rank() % lanes == 0 && i < count) visit(i, sum);
  }
}

/// Collective over each warp. Calls `visit(key, rank)` for each of `count` distinct keys. The largest has rank 0.
template <class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_rank(const Team& team, const key* keys, int count, Visit visit) {
  for_each_prefix(
      team, count, [&](int i) { return keys[i]; }, count_each{}, [&](int i, int rank) { visit(keys[i], rank); });
}

}  // namespace llmkit::detail
