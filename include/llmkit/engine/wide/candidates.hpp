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

/// Collective. Copies the candidates in `range` to the finalists, as far as they fit, and counts them all.
template <class Team>
LLMKIT_DETAIL_INLINE int sift_candidates(const Team& team, row_storage& shared, int count, key_range range) {
  if (team.thread_rank() == 0) shared.finalist_count = 0;
  team.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = team.thread_rank(); i < count; i += Team::size()) {
    const key entry = shared.search().candidates[i];
    if (!range.contains(entry)) continue;
    if (const std::uint32_t at = team.fetch_add(shared.finalist_count, 1); at < finalist_capacity)
      shared.search().finalists[at] = entry;
  }
  team.sync();
  return static_cast<int>(shared.finalist_count);
}

}  // namespace llmkit::detail
