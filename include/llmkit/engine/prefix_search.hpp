// The exact way for any cut on any row: find the entry with which a running weight, in rank order, reaches a target.
//
// A bracket of keys that holds that entry is narrowed by histograms: over the row until the bracket's entries fit the
// candidate list, and then over the list until one is left. Each round on keys takes ten bits off the bracket.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// Collective over each warp. The lowest score that passes `test`, which `highest` passes and which is monotonic.
template <class Team, class Test>
LLMKIT_DETAIL_INLINE float lowest_score_where(const Team& team, float highest, Test test) {
  std::uint32_t fails = ordinal_of(removed);
  std::uint32_t passes = ordinal_of(highest);
  LLMKIT_DETAIL_NO_UNROLL
  while (passes - fails > 1) {
    const std::uint32_t gap = passes - fails;
    const std::uint32_t stride = (gap - 1) / 32 + 1;
    const auto probe = [&](int i) { return fails + smaller(gap, stride * static_cast<std::uint32_t>(i + 1)); };
    const int first = lowest_bit(team.bits_where([&](int i) { return test(score_at_ordinal(probe(i))); }) | 1u << 31);
    const std::uint32_t below = first == 0 ? fails : probe(first - 1);
    passes = probe(first);
    fails = below;
  }
  return score_at_ordinal(passes);
}

enum class weigh_by : std::uint8_t { count, probability };

template <class Row>
class prefix_search {
  using part = typename Row::part;
  static constexpr int team_size = Row::team_type::size;

 public:
  LLMKIT_DETAIL_INLINE prefix_search(const Row& row, weigh_by weight)
      : row_(row), by_count_(weight == weigh_by::count), best_(row.best()) {}

  /// Collective. The key of the crossing entry, or 0 if all live entries together fall short of `target`.
  LLMKIT_DETAIL_INLINE key find(std::uint64_t target) const {
    const bracket whole{row_.floor, make_key(row_.best_base, 0), target};
    bracket found = whole;

    // Each tile's best entry is known without a load. If those reach the target, no lower entry matters.
    const key from_tiles = among(row_.tiles(), [&](int tile) { return row_.sure_key(tile); }, whole);
    if (from_tiles != 0) {
      found.low = from_tiles;
    } else if (!narrow_by_score(found)) {
      return 0;
    }

    int count = 0;
    LLMKIT_DETAIL_NO_UNROLL
    while ((count = row_.gather(found.low, found.high)) > candidate_capacity) {
      if (!narrow_by_key(found)) return 0;
    }
    return among(count, [&](int i) { return row_.shared().candidates[i]; }, found);
  }

 private:
  /// The crossing entry has a key in `[low, high]`, where the running weight from `high` down reaches `target`.
  struct bracket {
    key low = 0;
    key high = 0;
    std::uint64_t target = 0;

    [[nodiscard]] LLMKIT_DETAIL_INLINE bool holds(key entry) const { return entry >= low && entry <= high; }

    /// Bins of `2^shift` keys cover the bracket, from `high` down.
    [[nodiscard]] LLMKIT_DETAIL_INLINE int shift() const {
      return larger(0, static_cast<int>(cuda::std::bit_width((high - low) / histogram_bins)));
    }

    LLMKIT_DETAIL_INLINE void enter_bin(int bin, int bin_shift) {
      high -= static_cast<key>(bin) << bin_shift;
      low = high - smaller(high - low, (key{1} << bin_shift) - 1);
    }
  };

  /// The extreme keys that a thread has seen. Ties on score fill a sliver of their bracket, and these find it at once.
  struct extremes {
    key low = ~key{0};
    key high = 0;

    LLMKIT_DETAIL_INLINE void add(key entry) {
      low = smaller(low, entry);
      high = larger(high, entry);
    }
  };

  /// Adds runs that fall into one bin with one atomic, which spares equal and sorted rows their contention.
  class bin_writer {
   public:
    LLMKIT_DETAIL_INLINE explicit bin_writer(const Row& row) : row_(row) {}

    LLMKIT_DETAIL_INLINE void add(int bin, std::uint64_t weight) {
      if (bin != bin_) flush();
      bin_ = bin;
      weight_ += weight;
    }

    LLMKIT_DETAIL_INLINE void flush() {
      if (weight_ == 0) return;
      auto& halves = row_.shared().histogram;
      const auto low = static_cast<std::uint32_t>(weight_);
      const bool carries = row_.team.fetch_add(halves[0][bin_], low) > ~low;
      const std::uint32_t high = static_cast<std::uint32_t>(weight_ >> 32) + (carries ? 1 : 0);
      if (high != 0) row_.team.fetch_add(halves[1][bin_], high);
      weight_ = 0;
    }

   private:
    const Row& row_;
    int bin_ = 0;
    std::uint64_t weight_ = 0;
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint64_t weight_of_mapped(float score) const {
    return by_count_ ? 1 : mass_of(score - best_);
  }

  /// Fills the histogram through `fill(writer)`. Returns the bin in which `target` is reached and takes the earlier
  /// bins' weight off it, or returns -1.
  template <class Fill>
  LLMKIT_DETAIL_INLINE int crossing_bin(std::uint64_t& target, Fill fill) const {
    constexpr int bins_each = histogram_bins / team_size;
    row_storage& s = row_.shared();
    const int first = row_.team.rank() * bins_each;
    row_.team.sync();
    for (int bin = first; bin < first + bins_each; ++bin) s.histogram[0][bin] = s.histogram[1][bin] = 0;
    if (first == 0) s.broadcast[0] = ~std::uint64_t{0};
    row_.team.sync();
    bin_writer writer(row_);
    fill(writer);
    writer.flush();
    row_.team.sync();

    const auto weight_in = [&](int bin) { return std::uint64_t{s.histogram[1][bin]} << 32 | s.histogram[0][bin]; };
    std::uint64_t own = 0;
    for (int bin = first; bin < first + bins_each; ++bin) own += weight_in(bin);
    std::uint64_t before = row_.team.exclusive_sum(own);
    for (int bin = first; bin < first + bins_each && before < target; before += weight_in(bin++)) {
      if (before + weight_in(bin) < target) continue;
      s.broadcast[0] = static_cast<std::uint64_t>(bin);
      s.broadcast[1] = before;
    }
    row_.team.sync();
    const auto bin = static_cast<int>(s.broadcast[0]);
    if (bin >= 0) target -= s.broadcast[1];
    return bin;
  }

  /// Calls `visit(base_score, id, weight)` for the row's entries, or at least for those from `lowest` up.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_weighted(key lowest, Visit visit) const {
    row_.visit_down_to(lowest, [&](const part& base) {
      part scores = base;
      if (!by_count_) row_.map(scores);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < part::size; ++i) visit(base.scores[i], base.id(i), weight_of_mapped(scores.scores[i]));
    });
  }

  /// The first round. Keys crowd around zero, so bins of equal width in score part a row far better.
  LLMKIT_DETAIL_INLINE bool narrow_by_score(bracket& found) const {
    // A guess at the spread of the row, which decides the speed alone: the last bin takes all that lies lower.
    extremes tiles;
    for (int tile = row_.team.rank(); tile < row_.tiles(); tile += team_size) {
      if (row_.ceiling_key(tile) >= found.low) tiles.add(row_.ceiling_key(tile));
    }
    const float top = row_.best_base;
    const float spread = smaller(4 * (top - score_of(~row_.team.max(~tiles.low))), 64.0f);
    const float bins_a_unit = histogram_bins / larger(spread, 1.0f / 64);
    const auto bin_of = [&](float score) {
      return static_cast<int>(smaller((top - score) * bins_a_unit, static_cast<float>(histogram_bins - 1)));
    };

    const key lowest = found.low;
    const int bin = crossing_bin(found.target, [&](bin_writer& writer) {
      for_each_weighted(lowest, [&](float score, int id, std::uint64_t weight) {
        if (make_key(score, id) >= lowest) writer.add(bin_of(score), weight);
      });
    });
    if (bin < 0) return false;
    const auto start_of = [&](int last_bin) {
      return make_key(lowest_score_where(row_.team, top, [&](float s) { return bin_of(s) <= last_bin; }), last_id);
    };
    found.low = larger(lowest, start_of(bin));
    if (bin > 0) found.high = start_of(bin - 1) - 1;
    return true;
  }

  LLMKIT_DETAIL_INLINE bool narrow_by_key(bracket& found) const {
    return narrow(found, [&](auto visit) {
      for_each_weighted(found.low,
                        [&](float score, int id, std::uint64_t weight) { visit(make_key(score, id), weight); });
    });
  }

  /// One round on the entries that `for_each(visit)` shows as `visit(key, weight)`.
  template <class ForEach>
  LLMKIT_DETAIL_INLINE bool narrow(bracket& found, ForEach for_each) const {
    const int shift = found.shift();
    extremes seen;
    const int bin = crossing_bin(found.target, [&](bin_writer& writer) {
      for_each([&](key entry, std::uint64_t weight) {
        if (!found.holds(entry)) return;
        seen.add(entry);
        writer.add(static_cast<int>((found.high - entry) >> shift), weight);
      });
    });
    if (bin < 0) return false;
    found.enter_bin(bin, shift);
    found.low = larger(found.low, ~row_.team.max(~seen.low));
    found.high = smaller(found.high, row_.team.max(seen.high));
    return true;
  }

  /// The crossing key among `count` keys that need no load, or 0.
  template <class KeyAt>
  LLMKIT_DETAIL_INLINE key among(int count, KeyAt key_at, bracket found) const {
    if (by_count_ && found.target > static_cast<std::uint64_t>(count)) return 0;
    const auto for_each = [&](auto visit) {
      for (int i = row_.team.rank(); i < count; i += team_size) {
        const key entry = key_at(i);
        visit(entry, weight_of_mapped(row_.mapped(score_of(entry))));
      }
    };
    do {
      if (!narrow(found, for_each)) return 0;
    } while (found.low != found.high);
    return found.low;
  }

  const Row& row_;
  bool by_count_;
  float best_;
};

/// Collective. The key of the live entry with which the running weight reaches `target`, or 0 if there is none.
/// It is a call of its own, so that the common paths stay short and keep their registers.
template <class Row>
LLMKIT_DETAIL_COLD key crossing_key(Row row, weigh_by weight, std::uint64_t target) {
  return prefix_search<Row>(row, weight).find(target);
}

}  // namespace llmkit::detail
