// Order statistics of a few keys, by counting: no step depends on another, so a team is done in one sweep.
#pragma once

#include <llmkit/core/keys.hpp>
#include <llmkit/engine/wide/storage.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Collective. The least of the threads' keys.
template <class Team>
LLMKIT_DETAIL_INLINE key least_across(const Team& team, key own) {
  return ~team.max(~own);
}

/// The threads that share the work for one key.
template <class Team>
inline constexpr int lanes_per_key = Team::warp_size == 1 ? 1 : 4;

/// Collective over each warp. Calls `visit(i, sum)` once for each of `count` distinct keys, with the sum of `weight(j)`
/// over the larger keys.
template <class Team, class Weight, class Visit>
LLMKIT_DETAIL_INLINE void for_each_prefix(const Team& team, const key* keys, int count, Weight weight, Visit visit) {
  using sum_type = decltype(weight(0));
  constexpr unsigned lanes = lanes_per_key<Team>;
  constexpr int at_once = 4;
  const auto rank = static_cast<unsigned>(team.thread_rank());
  const auto lane = static_cast<int>(rank % lanes);
  const auto in_warp = static_cast<int>(rank % Team::warp_size / lanes);
  LLMKIT_DETAIL_NO_UNROLL
  for (auto i = static_cast<int>(rank / lanes); i - in_warp < count; i += Team::size() / static_cast<int>(lanes)) {
    const key own = keys[smaller(i, count - 1)];
    sum_type sum = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = lane; first < count; first += at_once * static_cast<int>(lanes)) {
      const auto other = [&](int step) { return first + step * static_cast<int>(lanes); };
      key others[at_once];  // all loads first, so that they overlap
      LLMKIT_DETAIL_UNROLL
      for (int step = 0; step < at_once; ++step) others[step] = other(step) < count ? keys[other(step)] : 0;
      LLMKIT_DETAIL_UNROLL
      for (int step = 0; step < at_once; ++step) sum += others[step] > own ? weight(other(step)) : 0;
    }
    sum = team.template reduce_lanes<lanes>(sum, [](sum_type a, sum_type b) { return a + b; });
    if (lane == 0 && i < count) visit(i, sum);
  }
}

/// Collective over each warp. Calls `visit(key, rank)` for each of `count` distinct keys. The largest key has rank 0.
template <class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_rank(const Team& team, const key* keys, int count, Visit visit) {
  for_each_prefix(team, keys, count, [](int /*other*/) { return 1; }, [&](int i, int rank) { visit(keys[i], rank); });
}

/// Collective. A key that at least `k` of `count` distinct keys reach, and seldom 40% more unless scores tie: the k-th
/// largest of the maxima of `2 k` or more strided groups. If there are too few keys, it is below every live one.
template <class Team, class ScoreAt, class KeyAt>
LLMKIT_DETAIL_INLINE key bound_on_kth(const Team& team, row_storage& shared, int k, int count, ScoreAt score_at,
                                      KeyAt key_at) {
  constexpr int lanes = lanes_per_key<Team>;
  constexpr int batch = 32;
  using tally = std::conditional_t<lanes == 1, int, float>;  // a CPU vectorises the first, a GPU adds the second faster
  const int groups = (2 * k + batch - 1) / batch * batch;
  const int lane = team.thread_rank() % lanes;

  LLMKIT_DETAIL_NO_UNROLL
  for (int group = team.thread_rank(); group < groups; group += Team::size()) {
    float best = removed;
    int best_at = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = group; first < count; first += 4 * groups) {
      LLMKIT_DETAIL_UNROLL
      for (int step = 0; step < 4; ++step) {
        const int i = first + step * groups;
        const float score = i < count ? score_at(i) : removed;
        best_at = score > best ? i : best_at;
        best = max_of_numbers(best, score);
      }
    }
    shared.groups.scores[group] = best;
    shared.groups.keys[group] = best == removed ? 0 : key_at(best_at);
  }
  team.sync();

  // Ranks by score alone, which takes a third of the work. Groups that tie share a rank, and the last of them counts.
  key least = ~key{0};
  LLMKIT_DETAIL_NO_UNROLL
  for (int group = team.thread_rank() / lanes; group < groups; group += Team::size() / lanes) {
    const float own = shared.groups.scores[group];
    tally ahead = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = lane * (batch / lanes); first < groups; first += batch) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < batch / lanes; ++i) ahead += shared.groups.scores[first + i] > own ? tally{1} : tally{0};
    }
    ahead = team.template reduce_lanes<lanes>(ahead, [](tally a, tally b) { return a + b; });
    if (ahead < static_cast<tally>(k)) least = smaller(least, shared.groups.keys[group]);
  }
  return least_across(team, least);
}

/// Collective. Copies the candidates from `low` to `high` to the finalists, as far as they fit, and counts them all.
template <class Team>
LLMKIT_DETAIL_INLINE int sift_candidates(const Team& team, row_storage& shared, int count, key low, key high) {
  if (team.thread_rank() == 0) shared.finalist_count = 0;
  team.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = team.thread_rank(); i < count; i += Team::size()) {
    const key entry = shared.candidates[i];
    if (entry < low || entry > high) continue;
    if (const std::uint32_t at = team.fetch_add(shared.finalist_count, 1); at < finalist_capacity)
      shared.finalists[at] = entry;
  }
  team.sync();
  return static_cast<int>(shared.finalist_count);
}

}  // namespace llmkit::detail
