// Thins out the candidates for a shortlist or for a cut's edge.
#pragma once

#include <cstdint>
#include <llmkit/engine/wide/storage.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Collective. A key that at least `k` of `count` distinct keys reach, and seldom 40% more unless scores tie: the k-th
/// largest of the maxima of `2 k` or more strided groups. If there are too few keys, it is below every live one.
template <class Team, class ScoreAt, class KeyAt>
LLMKIT_DETAIL_INLINE key bound_on_kth(const Team& team, row_storage& shared, int k, int count, ScoreAt score_at,
                                      KeyAt key_at) {
  constexpr int lanes = lanes_per_key<Team>;
  constexpr int batch = 32;
  using tally = std::conditional_t<lanes == 1, int, float>;  // a CPU vectorises the first, a GPU adds the second faster
  const int groups = (2 * k + batch - 1) / batch * batch;
  group_maxima& maxima = shared.search().groups;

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
    maxima.scores[group] = best;
    maxima.keys[group] = best == removed ? 0 : key_at(best_at);
  }
  team.sync();

  // Ranks by score alone, which takes a third of the work. Groups that tie share a rank, and the last of them counts.
  key least = ~key{0};
  LLMKIT_DETAIL_NO_UNROLL
  for (int group = team.thread_rank() / lanes; group < groups; group += Team::size() / lanes) {
    const tally ahead = weight_above<lanes, batch / lanes>(
        team, maxima.scores[group], groups, [&](int i) { return maxima.scores[i]; },
        [](int /*i*/) { return tally{1}; });

    if (ahead < static_cast<tally>(k)) least = smaller(least, maxima.keys[group]);
  }
  return least_across(team, least);
}

/// Collective. Copies those of `count` entries that are in `range` to the `finalists`, as far as they fit, and counts
/// them all.
template <class Team>
LLMKIT_DETAIL_INLINE int sift(const Team& team, row_storage& shared, const key* entries, int count, key_range range,
                              key (&finalists)[finalist_capacity]) {
  if (team.thread_rank() == 0) shared.finalist_count = 0;
  team.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = team.thread_rank(); i < count; i += Team::size()) {
    const key entry = entries[i];
    if (!range.contains(entry)) continue;
    if (const std::uint32_t at = team.fetch_add(shared.finalist_count, 1); at < finalist_capacity)
      finalists[at] = entry;
  }
  team.sync();
  return static_cast<int>(shared.finalist_count);
}

template <class Team>
LLMKIT_DETAIL_INLINE int sift_candidates(const Team& team, row_storage& shared, int count, key_range range) {
  return sift(team, shared, shared.search().candidates, count, range, shared.search().finalists);
}

/// Collective. The finalist with which the running `weight_of(key)` reaches `target`, or `otherwise`.
template <class Team, class WeightOf>
LLMKIT_DETAIL_INLINE key crossing_finalist(const Team& team, row_storage& shared, const key* finalists,
                                           std::uint64_t* weights, int count, std::uint64_t target, WeightOf weight_of,
                                           key otherwise) {
  for_each_index(team, count, [&](int i) { weights[i] = weight_of(finalists[i]); });
  if (team.thread_rank() == 0) shared.edge = otherwise;
  team.sync();
  for_each_prefix(
      team, count, [&](int i) { return finalists[i]; }, [&](int i) { return weights[i]; },
      [&](int i, std::uint64_t before) {
        if (before < target && before + weights[i] >= target) shared.edge = finalists[i];
      });
  team.sync();
  return shared.edge;
}

}  // namespace llmkit::detail
