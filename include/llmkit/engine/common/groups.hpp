// Ranks the groups of a row, for both engines.
#pragma once

#include <cfloat>
#include <cstdint>
#include <llmkit/core/cut.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// A group with a live entry stays ahead of those with none, even if its sum overflows.
LLMKIT_DETAIL_INLINE float plus_live(float sum, float score) {
  return score == removed ? sum : max_of_numbers(sum + score, -FLT_MAX);
}

struct best_two {
  float first = removed;
  float second = removed;

  LLMKIT_DETAIL_INLINE static best_two of(float a, float b) { return {max_of_numbers(a, b), min_of_numbers(a, b)}; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE best_two with(float score) const {
    return {max_of_numbers(first, score), max_of_numbers(second, min_of_numbers(first, score))};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE best_two with(best_two other) const {
    return best_two{first, max_of_numbers(second, other.second)}.with(other.first);
  }

  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE best_two exchanged(const Team& team, int distance) const {
    return {team.exchange(first, distance), team.exchange(second, distance)};
  }

  /// Of the first `count`, 1 or 2.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float sum(int count) const {
    return count == 1 ? first : plus_live(first, second);
  }
};

/// As many neighbouring lanes as can be spared share a group, each with a run of its entries.
template <class Team>
class group_ranking {
 public:
  /// `size` is that of a group.
  LLMKIT_DETAIL_INLINE group_ranking(const Team& team, group_choice asked, int size)
      : team_(team),
        asked_(asked),
        size_(size),
        shift_(larger(0, smaller(log2(Team::warp_size), log2(Team::size()) - log2(2 * asked.groups - 1)))),
        lane_(team.thread_rank() & (lanes() - 1)) {}

  /// Collective. Calls `verdict(group, whether it stays)` once for each group, after the last `score_at(id)` of the
  /// team. A lane asks for `AtOnce` scores at a time. `scores` has room for each group's.
  template <int AtOnce, class ScoreAt, class Verdict>
  LLMKIT_DETAIL_INLINE void judge(ScoreAt score_at, float* scores, Verdict verdict) const {
    for_each_group([&](int group, bool reports) {
      const int share = (size_ + lanes() - 1) >> shift_;
      const int begin = group * size_ + lane_ * share;
      const int count = smaller(share, size_ - lane_ * share);
      const float score =
          asked_.best <= 2 ? sum_of_two<AtOnce>(score_at, begin, count) : sum_of_many(score_at, begin, count);
      if (reports) scores[group] = score;
    });
    team_.sync();
    for_each_prefix(
        team_, asked_.groups, [&](int group) { return make_key(scores[group], group); }, count_each{},
        [&](int group, int rank) { verdict(group, rank < asked_.keep); });
  }

 private:
  LLMKIT_DETAIL_INLINE static int log2(int value) { return highest_bit(static_cast<std::uint32_t>(value)); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int lanes() const { return 1 << shift_; }

  /// Lanes with no group left take the last one again, so that shuffles stay converged.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_group(Visit visit) const {
    int first = 0;
    LLMKIT_DETAIL_NO_UNROLL
    do {
      const int group = first + (team_.thread_rank() >> shift_);
      visit(smaller(group, asked_.groups - 1), lane_ == 0 && group < asked_.groups);
      first += Team::size() >> shift_;
    } while (first < asked_.groups);
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_distance(Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int distance = 1; distance < lanes(); distance *= 2) visit(distance);
  }

  template <int AtOnce, class ScoreAt>
  LLMKIT_DETAIL_INLINE float sum_of_two(ScoreAt score_at, int begin, int count) const {
    best_two best;
    LLMKIT_DETAIL_NO_UNROLL
    for (; count > 0; count -= AtOnce, begin += AtOnce) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < AtOnce; ++i) best = best.with(i < count ? score_at(begin + i) : removed);
    }
    for_each_distance([&](int distance) { best = best.with(best.exchanged(team_, distance)); });
    return best.sum(asked_.best);
  }

  /// With a pass for each term.
  template <class ScoreAt>
  LLMKIT_DETAIL_INLINE float sum_of_many(ScoreAt score_at, int begin, int count) const {
    float sum = removed;
    key previous = ~key{0};
    LLMKIT_DETAIL_NO_UNROLL
    for (int term = 0; term < smaller(asked_.best, size_); ++term) {
      key next = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int id = begin; id < begin + count; ++id) {
        if (const key entry = make_key(score_at(id), id); entry < previous) next = larger(next, entry);
      }
      for_each_distance([&](int distance) { next = larger(next, team_.exchange(next, distance)); });
      sum = term == 0 ? score_of(next) : plus_live(sum, score_of(next));
      previous = next;
    }
    return sum;
  }

  Team team_;
  group_choice asked_;
  int size_;
  int shift_;  ///< The base-2 logarithm of the lanes that share a group.
  int lane_;
};

}  // namespace llmkit::detail
