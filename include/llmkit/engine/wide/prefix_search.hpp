// The exact way for any cut on any row: find the entry with which a running weight, in rank order, reaches a target.
//
// Histograms narrow a bracket of keys that holds that entry: over the row until the bracket's entries fit the candidate
// list, and then over the list until they are few enough to rank. Each round on keys takes ten bits off the bracket.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/histogram.hpp>
#include <llmkit/engine/common/key_range.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/common/score_search.hpp>
#include <llmkit/engine/wide/row.hpp>

namespace llmkit::detail {

enum class weigh_by : std::uint8_t { count, probability };

struct search_goal {
  key lowest = lowest_live_key;  ///< No entry below this counts.
  weigh_by weight = weigh_by::count;
  std::uint64_t target = 0;
};

template <class Row>
class prefix_search {
  using part = typename Row::part;
  using team_type = typename Row::team_type;

 public:
  LLMKIT_DETAIL_INLINE prefix_search(const Row& row, const search_goal& goal)
      : row_(row),
        by_count_(goal.weight == weigh_by::count),
        low_(goal.lowest),
        high_(make_key(row.best_base, 0)),
        target_(goal.target) {}

  /// Collective. The key of the crossing entry, or 0 if all live entries together fall short of the target.
  LLMKIT_DETAIL_INLINE key find() {
    const score_bins bins = bins_for_row();
    if (!bound_by_tiles(bins) && !narrow_by_score(bins)) return 0;

    // From here on the bracket is known to reach the target. Should a map's last bit say otherwise, all of it stays.
    int count = 0;
    LLMKIT_DETAIL_NO_UNROLL
    while ((count = row_.template gather<true>(low_, high_ + 1)) > candidate_capacity) {
      if (!narrow_by_key([&](auto visit) { for_each_entry(visit); })) return low_;
    }

    int finalists = 0;
    LLMKIT_DETAIL_NO_UNROLL
    while ((finalists = sift_candidates(row_.team, row_.shared(), count, low_, high_)) > shortlist_capacity) {
      if (!narrow_by_key([&](auto visit) { for_each_candidate(count, visit); })) return low_;
    }
    return among_finalists(finalists);
  }

 private:
  static constexpr float widest_spread = 64;

  /// Bins of equal width in score, from the best down. Keys crowd around zero, so these part a row far better.
  struct score_bins {
    float top = 0;
    float per_unit = 0;

    /// The last bin takes all that lies lower.
    [[nodiscard]] LLMKIT_DETAIL_INLINE int of(float score) const {
      constexpr float rounder = 0x1p23f;  // adding it leaves the nearest integer in the low bits
      const float place = smaller((top - score) * per_unit, static_cast<float>(histogram_bins - 1));
      return static_cast<int>(cuda::std::bit_cast<std::uint32_t>(place + rounder) % histogram_bins);
    }
  };

  /// Guesses the spread of the row from its tiles. That decides the speed alone.
  [[nodiscard]] LLMKIT_DETAIL_INLINE score_bins bins_for_row() const {
    key least = high_;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = row_.team.thread_rank(); tile < row_.tiles(); tile += team_type::size()) {
      if (row_.ceiling_key(tile) >= low_) least = smaller(least, row_.ceiling_key(tile));
    }
    // A warp's entries in the last bin share one atomic, so a count of a few for each tile gets a close window.
    const bool lies_close = by_count_ && target_ <= 8 * static_cast<std::uint64_t>(row_.tiles());
    const float spread = (lies_close ? 1.2f : 3.0f) * (row_.best_base - score_of(least_across(row_.team, least)));
    return {row_.best_base, histogram_bins / larger(1 / widest_spread, smaller(spread, widest_spread))};
  }

  /// The lowest key in `bin` or an earlier one.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key lowest_key_in(const score_bins& bins, int bin) const {
    const float guess = bins.top - (static_cast<float>(bin) + 0.5f) / bins.per_unit;
    return make_key(lowest_score_where(row_.team, bins.top, guess, [&](float s) { return bins.of(s) <= bin; }),
                    last_id);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint64_t weight_of(key entry) const {
    return by_count_ ? 1 : mass_of(row_.mapped(score_of(entry)), row_.best);
  }

  /// Each tile's best score is known without a load. If those reach the target, no lower entry matters.
  LLMKIT_DETAIL_INLINE bool bound_by_tiles(const score_bins& bins) {
    if (target_ > static_cast<std::uint64_t>(row_.tiles()) * (by_count_ ? 1 : unit_mass)) return false;
    histogram weights(row_.team, row_.shared());
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = row_.team.thread_rank(); tile < row_.tiles(); tile += team_type::size()) {
      if (const key entry = row_.sure_key(tile); entry >= low_) weights.add(bins.of(score_of(entry)), weight_of(entry));
    }
    std::uint64_t target = target_;
    const int bin = weights.crossing_bin(target);
    if (bin >= 0) low_ = larger(low_, lowest_key_in(bins, bin));
    return bin >= 0;
  }

  LLMKIT_DETAIL_INLINE bool narrow_by_score(score_bins bins) {
    constexpr float coarsest = histogram_bins / widest_spread;
    int bin = 0;
    std::uint64_t target = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (;; bins.per_unit = coarsest) {
      target = target_;
      bin = crossing_score_bin(bins, target);
      if (bin < histogram_bins - 1 || bins.per_unit <= coarsest) break;  // else the guess was too close
    }
    if (bin < 0) return false;
    target_ = target;
    low_ = larger(low_, lowest_key_in(bins, bin));
    if (bin > 0) high_ = lowest_key_in(bins, bin - 1) - 1;
    return true;
  }

  LLMKIT_DETAIL_INLINE int crossing_score_bin(const score_bins& bins, std::uint64_t& target) const {
    histogram weights(row_.team, row_.shared());
    row_.visit_down_to(low_, [&](part base) {
      if (by_count_) {
        const float lowest = base.threshold_for(low_);
        LLMKIT_DETAIL_UNROLL
        for (const float score : base.scores) weights.count_if(score >= lowest, bins.of(score));
      } else {
        const part shares = row_.mapped(base, low_).weights(row_.best);
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < part::size; ++i) weights.add(bins.of(base.scores[i]), to_mass(shares.scores[i]));
      }
    });
    return weights.crossing_bin(target);
  }

  /// Calls `visit(key)` for the row's entries in the bracket, and for some that tie with them.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_entry(Visit visit) const {
    const float low = score_of(low_);
    const float high = score_of(high_);
    row_.visit_down_to(low_, [&](const part& base) {
      const typename part::subset close([&](int i) { return (base.scores[i] >= low) & (base.scores[i] <= high); });
      close.for_each([&](int i) { visit(make_key(base.at(i), base.id(i))); });
    });
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_candidate(int count, Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row_.team.thread_rank(); i < count; i += team_type::size()) visit(row_.shared().candidates[i]);
  }

  /// One round on the keys that `for_each(visit)` shows.
  template <class ForEach>
  LLMKIT_DETAIL_INLINE bool narrow_by_key(ForEach for_each) {
    const auto shift = static_cast<int>(cuda::std::bit_width((high_ - low_) / histogram_bins));
    // Ties on score fill a sliver of the bracket, and the extreme keys find it at once.
    key least = high_;
    key greatest = low_;
    histogram weights(row_.team, row_.shared());
    for_each([&](key entry) {
      if (entry < low_ || entry > high_) return;
      least = smaller(least, entry);
      greatest = larger(greatest, entry);
      weights.add(static_cast<int>((high_ - entry) >> shift), weight_of(entry));
    });
    const int bin = weights.crossing_bin(target_);
    if (bin < 0) return false;
    const key bin_high = high_ - (static_cast<key>(bin) << shift);
    const key bin_low = bin_high - smaller(bin_high - low_, (key{1} << shift) - 1);
    low_ = larger(least_across(row_.team, least), to_real_score(bin_low));
    high_ = smaller(row_.team.max(greatest), to_real_score(bin_high + 1) - 1);
    return true;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key among_finalists(int count) const {
    row_storage& s = row_.shared();
    std::uint64_t* weights = s.shortlist;
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row_.team.thread_rank(); i < count; i += team_type::size()) weights[i] = weight_of(s.finalists[i]);
    if (row_.team.thread_rank() == 0) s.broadcast[0] = low_;
    row_.team.sync();
    for_each_prefix(
        row_.team, s.finalists, count, [&](int i) { return weights[i]; },
        [&](int i, std::uint64_t before) {
          if (before < target_ && before + weights[i] >= target_) s.broadcast[0] = s.finalists[i];
        });
    row_.team.sync();
    return s.broadcast[0];
  }

  const Row& row_;
  bool by_count_;

  // The crossing entry has a key in `[low_, high_]`, where the running weight from `high_` down reaches `target_`.
  key low_;
  key high_;
  std::uint64_t target_;
};

}  // namespace llmkit::detail
