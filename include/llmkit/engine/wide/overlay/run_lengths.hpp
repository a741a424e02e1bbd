// Serves a request for `repeats`: for each distance, how far back the tokens agree with those that much earlier.
//
// This is the Z algorithm on the reversed tokens, a team's worth of distances at a time. Each thread compares a bounded
// number of tokens. The first that is not done by then is finished by the whole team, which proves a period that spares
// the others. Every such round proves `patience` new tokens, so the work is linear on any input.
#pragma once

#include <cstdint>
#include <llmkit/core/touch.hpp>
#include <llmkit/engine/common/ranking.hpp>

namespace llmkit::detail {

template <class Team>
class run_lengths {
 public:
  /// Collective. `lengths` has room for one more than there are tokens.
  LLMKIT_DETAIL_INLINE run_lengths(const Team& team, const repeats& asked, int* lengths)
      : team_(team), tokens_(asked.tokens), lengths_(lengths), longest_(before_breaker(asked)) {}

  /// Collective. Sets `lengths[d]`, for `d` from 1, to the length of the run before the token that is `d` from the end.
  LLMKIT_DETAIL_INLINE void measure() {
    LLMKIT_DETAIL_NO_UNROLL
    for (int start = 1; start <= tokens_.size();) {
      const int distance = start + team_.thread_rank();
      const bool is_open = distance <= tokens_.size() && !settle(distance);
      if (team_.any(is_open)) {
        period_ = least(is_open ? distance : INT32_MAX);
        finish_together();
        start = period_ + 1;
      } else {
        start += Team::size();
      }
    }
  }

 private:
  static constexpr int patience = 64;

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t back(int steps) const { return tokens_[tokens_.size() - 1 - steps]; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int least(int own) const {
    return static_cast<int>(least_across(team_, static_cast<key>(own)));
  }

  /// Collective. The longest that a run may count as.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int before_breaker(const repeats& asked) const {
    int longest = larger(0, smaller(asked.at_most, tokens_.size()));
    if (asked.breakers.size() == 0) return longest;
    const auto warp = team_.warp();
    LLMKIT_DETAIL_NO_UNROLL
    for (int steps = team_.thread_rank() / Team::warp_size; steps < longest; steps += Team::size() / Team::warp_size) {
      const std::int64_t token = back(steps);
      bool breaks = false;
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = warp.thread_rank(); i < asked.breakers.size(); i += Team::warp_size)
        breaks |= asked.breakers[i] == token;
      if (warp.any(breaks)) longest = steps;
    }
    return least(longest);
  }

  /// Returns false if the run may be longer than this has found.
  LLMKIT_DETAIL_INLINE bool settle(int distance) {
    const int most = smaller(longest_, tokens_.size() - distance);
    int length = 0;
    if (distance < periodic_for_) {
      const int twin = distance % period_;
      length = smaller(periodic_for_ - distance, twin == 0 ? most : smaller(lengths_[twin], most));
    }
    const int stop = smaller(most, length + patience);
    LLMKIT_DETAIL_NO_UNROLL
    while (length < stop && back(length) == back(distance + length)) ++length;
    lengths_[distance] = length;
    return length < stop || stop == most;
  }

  /// Collective. Follows the run at the distance `period_` to its true end.
  LLMKIT_DETAIL_INLINE void finish_together() {
    int length = lengths_[period_] + team_.thread_rank();
    bool ends = false;
    LLMKIT_DETAIL_NO_UNROLL
    for (;; length += Team::size()) {
      ends = period_ + length >= tokens_.size() || back(length) != back(period_ + length);
      if (team_.any(ends)) break;
    }
    length = least(ends ? length : INT32_MAX);
    periodic_for_ = period_ + length;
    if (team_.thread_rank() == 0) lengths_[period_] = smaller(length, longest_);
    team_.sync();
  }

  Team team_;
  id_view tokens_;
  int* lengths_;
  int longest_;

  // The last `periodic_for_` tokens repeat with this period, and all shorter distances are settled.
  int period_ = 1;
  int periodic_for_ = 0;
};

}  // namespace llmkit::detail
