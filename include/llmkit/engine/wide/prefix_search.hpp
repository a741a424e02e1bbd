// The exact way for any cut on any row: find the entry with which a running weight, in rank order, reaches a target.
//
// A radix select runs over the row until the entries in its range fit the candidate list, and then over the list until
// they are few enough to rank. A first round by score takes the place of several on keys.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/score_search.hpp>
#include <llmkit/engine/wide/candidates.hpp>

namespace llmkit::detail {

enum class weigh_by : std::uint8_t { count, probability };

struct search_goal {
  key lowest = lowest_live_key;  ///< No entry below this counts.
  weigh_by weight = weigh_by::count;
  std::uint64_t target = 0;
  mass spare = 0;  ///< As in `mass_goal`.
};

struct prefix_end {
  key last = 0;    ///< The crossing entry, or 0 if all live entries together fall short of the target.
  mass total = 0;  ///< Of the entries from `last` up, if the search has weighed them; or else 0.
};

template <class Row>
class prefix_search {
  using part = typename Row::part;

 public:
  LLMKIT_DETAIL_INLINE prefix_search(const Row& row, const search_goal& goal)
      : row_(row),
        by_count_(goal.weight == weigh_by::count),
        target_(goal.target),
        spare_(goal.spare),
        search_{{goal.lowest, make_key(row.best_base, 0) + 1}, goal.target} {}

  /// Collective.
  LLMKIT_DETAIL_INLINE prefix_end find() {
    const bins_type bins = bins_for_row();
    int count = INT32_MAX;  // of the candidates
    if (!bound_by_tiles(bins) && !shrink_by_score(bins, count)) return {};

    // From here on the range is known to reach the target. Should a map's last bit say otherwise, all of it stays.
    LLMKIT_DETAIL_NO_UNROLL
    for (;;) {
      if (count > candidate_capacity) count = row_.template gather<true>(low(), end());
      if (count <= candidate_capacity) {
        const int finalists = sift_candidates(row_.team, row_.shared(), count, search_.range);
        if (finalists <= shortlist_capacity) return among_finalists(finalists);
      }
      if (!shrink_by_key(count)) return {low()};
    }
  }

 private:
  using bins_type = score_bins<mass_histogram::size>;

  static constexpr int last_bin = mass_histogram::size - 1;
  static constexpr float widest_spread = 64;

  // The ends of the range, as keys that a comparison of floats can stand in for.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key low() const { return to_real_score(search_.range.low); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE key end() const { return to_real_score(search_.range.end); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bins_type bins_over(float spread) const {
    return {row_.best_base, spread * (1.0f / mass_histogram::size), rough_quotient(mass_histogram::size, spread)};
  }

  /// Guesses the spread of the row from its tiles. That decides the speed alone.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bins_type bins_for_row() const {
    key least = search_.range.end - 1;
    for_each_index(row_.team, row_.tiles(), [&](int tile) {
      if (row_.ceiling_key(tile) >= search_.range.low) least = smaller(least, row_.ceiling_key(tile));
    });
    // A warp's entries in the last bin share one atomic, so a count of a few for each tile gets a close window.
    const bool lies_close = by_count_ && search_.target <= 8 * static_cast<std::uint64_t>(row_.tiles());
    const float spread = (lies_close ? 1.2f : 3.0f) * (row_.best_base - score_of(least_across(row_.team, least)));
    return bins_over(larger(1 / widest_spread, smaller(spread, widest_spread)));
  }

  /// The lowest key in `bin` or an earlier one.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key lowest_key_in(const bins_type& bins, int bin) const {
    const auto is_in = [&](float score) { return bins.of(score) <= bin; };
    return make_key(lowest_score_where(row_.team, bins.top, bins.border_below(bin), is_in), last_id);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint64_t weight_of(key entry) const {
    return by_count_ ? 1 : mass_of(row_.mapped(score_of(entry)), row_.best);
  }

  /// Each tile's best score is known without a load. If those reach the target, no lower entry matters.
  LLMKIT_DETAIL_INLINE bool bound_by_tiles(const bins_type& bins) {
    if (search_.target > static_cast<std::uint64_t>(row_.tiles()) * (by_count_ ? 1 : unit_mass)) return false;
    auto weights = row_.cleared_histogram();
    for_each_index(row_.team, row_.tiles(), [&](int tile) {
      const key entry = row_.sure_key(tile);
      weights.add_if(entry >= search_.range.low, bins.of(score_of(entry)), weight_of(entry));
    });
    const int bin = weights.crossing_of(search_.target).bin;
    if (bin >= 0) search_.range.low = larger(search_.range.low, lowest_key_in(bins, bin));
    return bin >= 0;
  }

  /// One pass counts the entries in each bin. A search by mass may also list the `count` candidates.
  LLMKIT_DETAIL_INLINE bool shrink_by_score(bins_type bins, int& count) {
    mass_histogram::crossing found{-1, 0, 0};
    LLMKIT_DETAIL_NO_UNROLL
    for (;; bins = bins_over(widest_spread)) {
      count_by_score(bins);
      if (!by_count_) return shrink_to(guess_by_mass(bins), count);
      found = histogram().crossing_of(row_.team, search_.target);
      if (found.bin < last_bin || bins.width >= bins_over(widest_spread).width) break;  // else the guess was too close
    }
    if (found.bin < 0) return false;
    search_.target -= found.before;
    search_.range = range_of_bins(bins, found.bin, found.bin);
    return true;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE mass_histogram& histogram() const { return row_.shared().search().histogram; }

  LLMKIT_DETAIL_INLINE void count_by_score(const bins_type& bins) const {
    (void)row_.cleared_histogram();
    const key floor = search_.range.low;
    row_.visit_down_to(floor, [&](part base) {
      const float lowest = base.threshold_for(floor);
      LLMKIT_DETAIL_UNROLL
      for (const float score : base.scores) histogram().count_if(row_.team, score >= lowest, bins.of(score));
    });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range_of_bins(const bins_type& bins, int first, int last) const {
    key_range range = search_.range;
    LLMKIT_DETAIL_NO_UNROLL
    for (int side = first > 0 ? 0 : 1; side < 2; ++side) {
      const key border = lowest_key_in(bins, side == 0 ? first - 1 : last);
      range = range.within(side == 0 ? key_range{0, border} : key_range{border, end_of_keys});
    }
    return range;
  }

  /// A range that should hold the crossing, from the bins' counts and the weights of their middles. The error is a
  /// share of the mass on the side from which it adds up, so it takes the lighter one.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range guess_by_mass(const bins_type& bins) const {
    const auto weight_in = [&](int bin) { return relative_weight(row_.mapped(bins.middle_of(bin)), row_.best); };
    mass own = 0;
    for_each_index(row_.team, mass_histogram::size, [&](int bin) {
      const mass of_bin = histogram()[bin] * to_mass(weight_in(bin));
      histogram().set(bin, of_bin);
      own += of_bin;
    });
    const mass all = row_.team.sum(own);
    const mass lighter = smaller(spare_, search_.target);
    const mass aim = spare_ < search_.target ? all - smaller(all, spare_) : search_.target;
    const mass error =
        static_cast<mass>(static_cast<float>(lighter) * 0.6f * fabsf(1 - weight_in(1))) + 3 * rounding_allowance(all);

    int ends[2] = {};
    LLMKIT_DETAIL_NO_UNROLL
    for (int side = 0; side < 2; ++side) {
      const mass target = side == 0 ? aim - smaller(aim, error) : aim + error;
      const int bin = histogram().crossing_of(row_.team, larger<mass>(smaller(target, all), 1)).bin;
      ends[0] = ends[1];
      ends[1] = bin < 0 ? last_bin : bin;
    }
    return range_of_bins(bins, ends[0], ends[1]);
  }

  /// Lists the entries of a guess, and weighs them and those before them. If it was wrong, one side of it is left.
  LLMKIT_DETAIL_INLINE bool shrink_to(key_range guess, int& count) {
    row_storage& s = row_.shared();
    guess = {to_real_score(guess.low), to_real_score(guess.end)};
    if (row_.team.thread_rank() == 0) s.candidate_count = 0;
    mass before = 0;
    mass inside = 0;
    row_.visit_down_to(guess.low, [&](part base) {
      auto members = base.from(guess.low);
      const auto ahead = row_.mapped(base, guess.end);
      before += row_.mass_of_part(ahead, row_.has_few);

      members.remove(part(base).from(guess.end));
      if (members.size() == 0) return;
      std::uint32_t at = row_.team.fetch_add(s.candidate_count, members.size());
      members.for_each([&](int i) {
        const key entry = make_key(base.at(i), base.id(i));
        inside += weight_of(entry);
        if (at < candidate_capacity) s.search().candidates[at++] = entry;
      });
    });
    const auto listed = static_cast<int>(s.candidate_count);
    before = row_.team.sum(before);
    const mass reached = before + row_.team.sum(inside);

    if (before >= search_.target) {
      search_.range.low = guess.end;
    } else if (reached < search_.target) {
      search_ = {{search_.range.low, guess.low}, search_.target - reached};
    } else {
      search_ = {guess, search_.target - before};
      count = listed;
    }
    return search_.range.low < search_.range.end;
  }

  /// One round over the `count` candidates; or over the row, if they did not fit their list.
  LLMKIT_DETAIL_INLINE bool shrink_by_key(int count) {
    search_phase& memory = row_.shared().search();
    return search_.shrink(row_.team, memory.histogram, [&](auto visit) {
      const auto weigh = [&](key entry) { visit(entry, weight_of(entry)); };
      if (count <= candidate_capacity)
        return for_each_index(row_.team, count, [&](int i) { weigh(memory.candidates[i]); });
      const float lowest = score_of(low());
      const float highest = score_of(end() - 1);
      row_.visit_down_to(low(), [&](const part& base) {
        const typename part::subset close(
            [&](int i) { return (base.scores[i] >= lowest) & (base.scores[i] <= highest); });
        close.for_each([&](int i) { weigh(make_key(base.at(i), base.id(i))); });
      });
    });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE prefix_end among_finalists(int count) const {
    search_phase& memory = row_.shared().search();
    const key last = crossing_finalist(
        row_.team, row_.shared(), memory.finalists, memory.finalist_weights, count, search_.target,
        [&](key entry) { return weight_of(entry); }, low());
    if (by_count_) return {last};

    mass own = 0;
    for_each_index(row_.team, count,
                   [&](int i) { own += memory.finalists[i] >= last ? memory.finalist_weights[i] : 0; });
    const mass before_range = target_ - search_.target;
    return {last, before_range + row_.team.sum(own)};
  }

  const Row& row_;
  bool by_count_;
  std::uint64_t target_;
  mass spare_;
  radix_select<mass_histogram> search_;
};

}  // namespace llmkit::detail
