// Finds, on a wide row, what is left by the cuts that are no prefix in rank order.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/chain/eval_rule.hpp>
#include <llmkit/engine/common/groups.hpp>
#include <llmkit/engine/common/histogram.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/wide/row.hpp>

namespace llmkit::detail {

/// Collective. Calls `visit(score, id)` for the live entries that pass `test(score)`, after the maps so far. No entry
/// more than `depth` below the best passes it.
template <class Row, class Test, class Visit>
LLMKIT_DETAIL_INLINE void for_each_within(const Row& row, float depth, Test test, Visit visit) {
  const auto may_hold_one = [&](int tile) {
    return row.is_hot(tile, row.floor) && difference(row.best, row.mapped(row.summaries.maxima[tile])) <= depth;
  };
  row.for_each_span([&](tile_span span) {
    row.visit_hot(span, may_hold_one, [&](const typename Row::part& base) {
      const auto scores = row.mapped(base, row.floor).clean_scores();
      const typename Row::part::subset passing(
          [&](int i) { return (scores.scores[i] > removed) & test(scores.scores[i]); });
      passing.for_each([&](int i) { visit(scores.at(i), scores.id(i)); });
    });
  });
}

/// Collective. The key of the last entry that is at most `depth` below the best and not spared, if there is another.
template <class Row>
LLMKIT_DETAIL_OUTLINE key wide_head_edge(const Row& parked, step_set position, float depth) {
  const Row row = parked;
  key last = no_edge;
  int count = 0;
  for_each_within(
      row, depth, [&](float score) { return difference(row.best, score) <= depth; },
      [&](float score, int id) {
        if (!is_unspared(row.steps, position, id)) return;
        last = smaller(last, make_key(score, id));
        ++count;
      });
  return row.team.total(count) > 1 ? least_across(row.team, last) : no_edge;
}

/// Histograms close in on a key in the order of `nearness`, each with a pass over the tiles that may hold it.
template <class Row>
class band_search {
 public:
  LLMKIT_DETAIL_INLINE band_search(const Row& row, float depth) : row_(row), depth_(depth) {}

  /// Collective. The key with which the running count or mass reaches `target`, or 0 if it never does.
  LLMKIT_DETAIL_INLINE key find(bool by_count, std::uint64_t target) {
    low_ = lowest_live_key;
    high_ = make_key(0, 0);
    // The first bins span the distances from 2^-10 to 2^6, and the two at the ends take the rest.
    key origin = make_key(-0x1p-10f, 0);
    int shift = 32 + 23 + 4 - 10;
    LLMKIT_DETAIL_NO_UNROLL
    while (low_ < high_) {
      if (!narrow(origin, shift, by_count, target)) return 0;
      origin = high_;
      shift = static_cast<int>(cuda::std::bit_width((high_ - low_) / histogram_bins));
    }
    return low_;
  }

 private:
  LLMKIT_DETAIL_INLINE bool narrow(key origin, int shift, bool by_count, std::uint64_t& target) {
    constexpr key last_bin = histogram_bins - 1;
    const float farthest = score_of(low_);
    const float nearest = score_of(high_);
    key least = high_;
    key greatest = low_;
    histogram weights(row_.team, row_.shared());
    for_each_within(
        row_, (fabsf(depth_) - farthest) * 1.001f + FLT_MIN,
        [&](float score) {
          const float near = nearness(score, row_.best, depth_);
          return (near >= farthest) & (near <= nearest);
        },
        [&](float score, int id) {
          const key entry = make_key(nearness(score, row_.best, depth_), id);
          if (entry < low_ || entry > high_) return;
          least = smaller(least, entry);
          greatest = larger(greatest, entry);
          const key bin = smaller((origin - smaller(entry, origin)) >> shift, last_bin);
          weights.add(static_cast<int>(bin), by_count ? 1 : mass_of(score, row_.best));
        });
    const int found = weights.crossing_bin(target);
    if (found < 0) return false;
    const auto bin = static_cast<key>(found);
    const key bin_high = origin - (bin << shift);
    low_ = least_across(row_.team, least);
    high_ = row_.team.max(greatest);
    if (bin > 0) high_ = smaller(high_, bin_high);
    if (bin < last_bin) low_ = larger(low_, bin_high - smaller(bin_high, (key{1} << shift) - 1));
    return true;
  }

  const Row& row_;
  float depth_;
  key low_ = 0;
  key high_ = 0;
};

/// Collective. The last key that a band keeps: with it the mass reaches `target`, and the count `count`.
template <class Row>
LLMKIT_DETAIL_OUTLINE key wide_band_edge(const Row& parked, float depth, mass target, int count) {
  const Row row = parked;
  band_search<Row> search(row, depth);
  key edge = no_edge;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round < (count > 1 ? 2 : 1); ++round) {
    edge = smaller(edge, search.find(round == 1, round == 1 ? static_cast<std::uint64_t>(count) : target));
  }
  return edge == 0 ? no_edge : edge;
}

/// Collective. Sets the bits of the groups that stay, which are ready after the next sync.
template <class Row>
LLMKIT_DETAIL_OUTLINE group_map wide_group_map(const Row& parked, group_choice asked, std::uint32_t* kept) {
  const Row row = parked;
  const auto score_at = [&](int id) {
    const float base = row.base_score(id);
    return make_key(base, id) >= row.floor ? row.mapped(base) : removed;
  };
  const int size = row.width / asked.groups;
  for_each_index(row.team, max_groups / 32, [&](int word) { kept[word] = 0; });
  row.team.sync();
  group_ranking(row.team, asked, size)
      .template judge<1>(score_at, row.shared().tile_uniform, [&](int group, bool stays) {
        if (stays) row.team.set_bits(kept[group / 32], bit_of(group));
      });
  return {kept, size, asked.zero_rejected ? 0 : removed};
}

}  // namespace llmkit::detail
