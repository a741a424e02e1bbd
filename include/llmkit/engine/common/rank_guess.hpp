// Guesses a narrow range of keys that holds the entry of a given rank, from a sample (Floyd and Rivest, 1975).
//
// A guess decides the speed alone: the pass that follows counts exactly, and shows a miss.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/count_space.hpp>
#include <llmkit/engine/common/row_sample.hpp>

namespace llmkit::detail {

template <class Team, class Row>
class rank_guess {
 public:
  LLMKIT_DETAIL_INLINE rank_guess(const Team& team, const Row& row, const count_space& space, row_prefix goal)
      : team_(team), row_(row), space_(space), goal_(goal) {}

  /// Collective. The range should hold at most `room` entries, and misses if the sample is off by more than `sigmas`.
  /// Meanwhile `span` is fetched.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range(float sigmas, [[maybe_unused]] int room,
                                                     [[maybe_unused]] tile_span span) const {
    const auto count = static_cast<float>(goal_.count);
    const float share = rough_quotient(count, static_cast<float>(row_.width));
    const float variance = count * larger(1 - share, 0.0f);  // of how many independent entries reach the same score
    if constexpr (requires { Row::quantile(share); }) {
      const float margin = rough_quotient(sigmas * fast_sqrt(variance) + 2, static_cast<float>(row_.width));
      return {share + margin < 1 ? make_key(Row::quantile(share + margin), last_id) : goal_.lowest_key(),
              share - margin > 0 ? make_key(Row::quantile(share - margin), last_id) : end_of_keys};
    } else {
      const int gap = gap_for(variance, room);
      const row_sample sample(team_, row_, gap, space_.list_bytes());
      const score_bins bins = bins_for(sample, span);

      const float sampled = rough_quotient(1, static_cast<float>(gap));
      const float margin = sigmas * fast_sqrt(variance * sampled * larger(1 - sampled, 0.0f)) + 2;
      const ranks wanted{static_cast<int>(count * sampled - margin), static_cast<int>(count * sampled + margin) + 2};
      const auto most = static_cast<int>(larger(3 * margin + 4, 0.4f * static_cast<float>(room) * sampled));
      key_range guess;
      if (!by_scores(sample, bins, wanted, most, guess)) [[unlikely]] {
        guess = by_keys(sample, wanted, static_cast<int>(margin) / 4 + 1);
      }
      return {guess.low, wanted.first < 1 ? end_of_keys : guess.end};
    }
  }

 private:
  static constexpr int usual_sample = 2048;

  /// In the sample, from 1.
  struct ranks {
    int first = 0;
    int last = 0;
  };

  /// Of equal width in score, from the sample's best down to its least.
  struct score_bins {
    float top = 0;
    float width = 0;
    float per_unit = 0;

    [[nodiscard]] LLMKIT_DETAIL_INLINE int of(float score) const {
      constexpr float rounder = 0x1p23f;  // adding it leaves the nearest integer in the low bits
      const float place = min_of_numbers((top - score) * per_unit, bin_counts::size - 1);
      return static_cast<int>(cuda::std::bit_cast<std::uint32_t>(place + rounder) % bin_counts::size);
    }

    /// About the key between `bin` and the next.
    [[nodiscard]] LLMKIT_DETAIL_INLINE key border_below(int bin) const {
      return make_key(clean(top - (static_cast<float>(bin) + 0.5f) * width), last_id);
    }
  };

  /// The entries of the row for each one in the sample.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int gap_for(float variance, int room) const {
    // The range holds about `8 sqrt(variance gap) + 4 gap` entries. That varies, and so stays well below `room`.
    const float expected = 0.62f * static_cast<float>(room);
    const float root = fast_sqrt(variance + expected / 4) - fast_sqrt(variance);
    const auto fitting = static_cast<int>(smaller(root * root, expected / 32));
    const int usual = (row_.width + usual_sample - 1) / usual_sample;
    return fitting < 4 ? larger(usual / 8, smaller(usual, 32)) : smaller(usual, fitting);  // a second pass costs less
  }

  /// Draws the sample, and clears the first bins.
  template <class Sample>
  [[nodiscard]] LLMKIT_DETAIL_INLINE score_bins bins_for(const Sample& sample, tile_span span) const {
    count_storage& s = *space_.shared;
    float best = removed;
    float least = FLT_MAX;
    sample.draw([&](const spot& own, int /*first_id*/) {
      LLMKIT_DETAIL_UNROLL
      for (const float score : own.scores) {
        best = max_of_numbers(best, score);
        if (score >= goal_.lowest) least = min_of_numbers(least, score);
      }
    });
    row_.prefetch(team_, span);
    s.bins[0].clear(team_);
    const auto warp = team_.warp();
    const std::uint32_t of_warp[] = {warp.max_word(ordinal_of(best)), warp.max_word(~ordinal_of(least))};
    if (warp.thread_rank() == 0) {
      s.extremes[0][team_.thread_rank() / Team::warp_size] = of_warp[0];
      s.extremes[1][team_.thread_rank() / Team::warp_size] = of_warp[1];
    }
    team_.sync();
    const int other = warp.thread_rank() * Team::warp_size < Team::size() ? warp.thread_rank() : 0;
    const float top = score_at_ordinal(warp.max_word(s.extremes[0][other]));
    const float width =
        (top - score_at_ordinal(~warp.max_word(s.extremes[1][other]))) * (1.0f / (bin_counts::size - 1));
    return {top, width, rough_quotient(1, width)};
  }

  /// One warp for each of two targets. It starts and ends with a sync.
  LLMKIT_DETAIL_INLINE void find_crossings(int upper, int lower, bool are_apart) const {
    count_storage& s = *space_.shared;
    team_.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int which = team_.thread_rank() / Team::warp_size; which < 2; which += Team::size() / Team::warp_size) {
      s.bins[are_apart ? which : 0].find_crossing(team_.warp(), which == 0 ? larger(upper, 1) : lower, s.found[which]);
    }
    team_.sync();
  }

  /// One cheap round, which parts most rows well. Returns false if it leaves more than `most` of the sample.
  template <class Sample>
  LLMKIT_DETAIL_INLINE bool by_scores(const Sample& sample, score_bins bins, ranks wanted, int most,
                                      key_range& guess) const {
    count_storage& s = *space_.shared;
    sample.revisit([&](const spot& own, int /*first_id*/) {
      LLMKIT_DETAIL_UNROLL
      for (const float score : own.scores) s.bins[0].count_if(team_, score >= goal_.lowest, bins.of(score));
    });
    find_crossings(wanted.first, wanted.last, false);
    const bin_crossing upper = s.found[0];
    const bin_crossing lower = s.found[1];
    const bool reaches_end = lower.bin < 0 || lower.bin == bin_counts::size - 1;
    guess.low = reaches_end ? goal_.lowest_key() : bins.border_below(lower.bin);
    guess.end = upper.bin < 0 ? guess.low : (upper.bin == 0 ? end_of_keys : bins.border_below(upper.bin - 1));
    return (lower.bin < 0 ? wanted.last : lower.before + lower.count) - (upper.bin < 0 ? wanted.last : upper.before) <=
           most;
  }

  /// One end of the guess: a range that holds the entry of the sample with some rank.
  struct edge {
    key_range range;
    int rank = 0;   ///< Within the range.
    int count = 0;  ///< The sample's entries in the range.

    LLMKIT_DETAIL_INLINE void narrow_to(const key_bins& bins, const bin_crossing& found) {
      range = found.bin < 0 ? key_range{range.low, range.low} : bins.range_of(found.bin);
      rank -= found.before;
      count = found.count;
    }
  };

  /// For rows with ties or outliers. The ends are narrowed apart, until each is among `most` entries of the sample.
  template <class Sample>
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range by_keys(const Sample& sample, ranks wanted, int most) const {
    count_storage& s = *space_.shared;
    const key_range all{goal_.lowest_key(), end_of_keys};
    edge upper{all, larger(wanted.first, 1), INT32_MAX};
    edge lower{all, wanted.last, INT32_MAX};
    LLMKIT_DETAIL_NO_UNROLL
    while (larger(upper.count, lower.count) > most) {
      const key_bins upper_bins(upper.range);
      const key_bins lower_bins(lower.range);
      s.bins[0].clear(team_);
      s.bins[1].clear(team_);
      team_.sync();
      sample.revisit([&](const spot& own, int first_id) {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < spot_width; ++i) {
          upper_bins.count(team_, s.bins[0], make_key(own.scores[i], first_id + i));
          lower_bins.count(team_, s.bins[1], make_key(own.scores[i], first_id + i));
        }
      });
      find_crossings(upper.rank, lower.rank, true);
      upper.narrow_to(upper_bins, s.found[0]);
      lower.narrow_to(lower_bins, s.found[1]);
    }
    return {lower.range.low, upper.range.end};
  }

  Team team_;
  const Row& row_;
  count_space space_;
  row_prefix goal_;
};

}  // namespace llmkit::detail
