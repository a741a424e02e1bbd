// Serves a request for `repeats`: for each distance, how far back the tokens agree with those that much earlier.
#pragma once

#include <cstdint>
#include <llmkit/core/touch.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/common/sweep.hpp>

namespace llmkit::detail {

/// Collective over one warp. `text` is not empty.
template <class Warp>
LLMKIT_DETAIL_INLINE bool ends_with_breaker(const Warp& warp, const id_view& text, const repeats& asked) {
  bool breaks = false;
  if (asked.breaker_ends.given()) {
    for_each_index(warp, asked.breaker_ends.size(), [&](int j) {
      const id_view breaker = sequence_at(asked.breakers, asked.breaker_ends, j);
      breaks |= breaker.size() > 0 && ends_with(text, breaker);
    });
  } else {
    const std::int64_t last = text[text.size() - 1];
    for_each_index(warp, asked.breakers.size(), [&](int i) { breaks |= asked.breakers[i] == last; });
  }
  return warp.any(breaks);
}

/// Collective. The longest that a run may count as.
template <class Team>
LLMKIT_DETAIL_INLINE int longest_run(const Team& team, const repeats& asked) {
  int longest = larger(0, smaller(asked.at_most, asked.size()));
  if (asked.breakers.size() == 0) return longest;

  const auto warp = team.warp();
  LLMKIT_DETAIL_NO_UNROLL
  for (int steps = team.thread_rank() / Team::warp_size; steps < longest; steps += Team::size() / Team::warp_size) {
    if (ends_with_breaker(warp, asked.tokens.first(asked.size() - steps), asked)) longest = steps;
  }
  return static_cast<int>(least_across(team, static_cast<key>(longest)));
}

/// One thread's way to the length of the run before a token. In most text nearly all runs end at once, so it compares
/// tokens for as long as its budget lasts. Text that exhausts that needs a table from `run_lengths`.
struct run_reader {
  int shortest = 0;  ///< A token after a shorter run is not mentioned.
  int longest = 0;
  int budget = INT32_MAX;  ///< Of matches. Once it is negative, lengths may be too short.
  const int* table = nullptr;

  LLMKIT_DETAIL_INLINE int length_before(const id_view& tokens, int i) {
    if (table != nullptr) return table[tokens.size() - i];
    const int most = smaller(longest, i);
    int length = 0;
    LLMKIT_DETAIL_NO_UNROLL
    while (length < most && tokens[i - 1 - length] == tokens[tokens.size() - 1 - length] && --budget >= 0) ++length;
    return length;
  }
};

/// The Z algorithm on the reversed tokens, a team's worth of distances at a time. Each thread compares a bounded
/// number of tokens. The first that is not done by then is finished by the whole team, which proves a period that
/// spares the others. Every such round proves `patience` new tokens, so the work is linear on any input.
template <class Team>
class run_lengths {
 public:
  /// Collective. `lengths` has room for one more than there are tokens.
  LLMKIT_DETAIL_INLINE run_lengths(const Team& team, const id_view& tokens, int longest, int* lengths)
      : team_(team), tokens_(tokens), lengths_(lengths), longest_(longest) {}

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
