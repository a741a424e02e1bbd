// Guesses a small range of keys that holds the entry of a given rank, from a sample (Floyd and Rivest, 1975).
//
// A guess decides the speed alone: the pass that follows counts exactly, and shows a miss.
#pragma once

#include <cfloat>
#include <cstdint>
#include <llmkit/engine/common/count_space.hpp>
#include <llmkit/engine/common/radix_select.hpp>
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
      const bins_type bins = bins_for(sample, span);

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
  using bins_type = score_bins<count_histogram::size>;

  static constexpr int usual_sample = 2048;

  /// In the sample, from 1.
  struct ranks {
    int first = 0;
    int last = 0;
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
  [[nodiscard]] LLMKIT_DETAIL_INLINE bins_type bins_for(const Sample& sample, tile_span span) const {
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
    s.of_sample.clear(team_);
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
        (top - score_at_ordinal(~warp.max_word(s.extremes[1][other]))) * (1.0f / (count_histogram::size - 1));
    return {top, width, rough_quotient(1, width)};
  }

  /// One warp for each end of the guess. It starts and ends with a sync.
  LLMKIT_DETAIL_INLINE void find_crossings(ranks wanted) const {
    count_storage& s = *space_.shared;
    team_.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int end = team_.thread_rank() / Team::warp_size; end < 2; end += Team::size() / Team::warp_size) {
      s.of_sample.find_crossing(team_.warp(), end == 0 ? larger(wanted.first, 1) : wanted.last, s.guessed[end]);
    }
    team_.sync();
  }

  /// One cheap round, which parts most rows well. Returns false if it leaves more than `most` of the sample.
  template <class Sample>
  LLMKIT_DETAIL_INLINE bool by_scores(const Sample& sample, bins_type bins, ranks wanted, int most,
                                      key_range& guess) const {
    count_storage& s = *space_.shared;
    sample.revisit([&](const spot& own, int /*first_id*/) {
      LLMKIT_DETAIL_UNROLL
      for (const float score : own.scores) s.of_sample.count_if(team_, score >= goal_.lowest, bins.of(score));
    });
    find_crossings(wanted);
    const auto border_below = [&](int bin) { return make_key(bins.border_below(bin), last_id); };
    const auto upper = s.guessed[0];
    const auto lower = s.guessed[1];
    const bool reaches_end = lower.bin < 0 || lower.bin == count_histogram::size - 1;
    guess.low = reaches_end ? goal_.lowest_key() : border_below(lower.bin);
    guess.end = upper.bin < 0 ? guess.low : (upper.bin == 0 ? end_of_keys : border_below(upper.bin - 1));
    return (lower.bin < 0 ? wanted.last : lower.before + lower.inside) - (upper.bin < 0 ? wanted.last : upper.before) <=
           most;
  }

  /// For rows with ties or outliers. Each end is searched for until it is among `most` entries of the sample.
  template <class Sample>
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range by_keys(const Sample& sample, ranks wanted, int most) const {
    const auto for_each = [&](auto visit) {
      sample.revisit([&](const spot& own, int first_id) {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < spot_width; ++i) visit(make_key(own.scores[i], first_id + i), 1);
      });
    };
    const key lowest = goal_.lowest_key();
    key_range guess{lowest, end_of_keys};
    LLMKIT_DETAIL_NO_UNROLL
    for (int end = wanted.first < 1 ? 1 : 0; end < 2; ++end) {
      radix_select<count_histogram> search{{lowest, end_of_keys}, end == 0 ? wanted.first : wanted.last, INT32_MAX};
      LLMKIT_DETAIL_NO_UNROLL
      while (search.inside > most) {
        if (!search.shrink(team_, space_.shared->of_sample, for_each)) return {lowest, end == 0 ? lowest : guess.end};
      }
      if (end == 1) guess.low = search.range.low;
      if (end == 0) guess.end = search.range.end;
    }
    return guess;
  }

  Team team_;
  const Row& row_;
  count_space space_;
  row_prefix goal_;
};

}  // namespace llmkit::detail
