// Finds, on a wide row, what is left by the cuts that are no prefix in rank order.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/engine/chain/eval_rule.hpp>
#include <llmkit/engine/common/groups.hpp>
#include <llmkit/engine/common/radix_select.hpp>
#include <llmkit/engine/common/spans.hpp>
#include <llmkit/engine/common/tile_bits.hpp>

namespace llmkit::detail {

/// Collective. Calls `visit(score, id)` for the live entries that pass `test(score)`, after the maps so far. No entry
/// more than `depth` below the best passes it.
template <class Row, class Test, class Visit>
LLMKIT_DETAIL_INLINE void for_each_within(Row row, float depth, Test test, Visit visit) {
  row.is_plain_overlay = false;  // these passes are rare, and need no inlined copy of the overlay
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
LLMKIT_DETAIL_OUTLINE key wide_head_edge(Row row, step_set position, float depth) {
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

/// The first bins of a search in the order of `nearness`. They span the distances from 2^-10 to 2^6, and the two at the
/// ends take the rest. Later rounds have equal parts of a range.
struct nearness_bins {
  static constexpr int last = mass_histogram::size - 1;

  key_range range;
  bool is_first = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int of(key entry) const {
    return equal().of(is_first ? larger(smaller(entry, usual().end - 1), usual().low) : entry);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range_of(int bin) const {
    const key_range own = equal().range_of(bin);
    return {bin == last ? range.low : own.low, bin == 0 ? range.end : own.end};
  }

 private:
  LLMKIT_DETAIL_INLINE static key_range usual() { return {make_key(-0x1p6f, 0) + 1, make_key(-0x1p-10f, 0) + 1}; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_bins<mass_histogram::size> equal() const {
    return key_bins<mass_histogram::size>(is_first ? usual() : range);
  }
};

/// Collective. The key, in the order of `nearness`, with which the running count or mass reaches `target`; or 0 if it
/// never does. Each round is a pass over the tiles that may hold it.
template <class Row>
LLMKIT_DETAIL_INLINE key band_crossing(const Row& row, float depth, bool by_count, std::uint64_t target) {
  radix_select<mass_histogram> search{{lowest_live_key, make_key(0, 0) + 1}, target};
  const auto for_each = [&](auto visit) {
    const float farthest = score_of(search.range.low);
    const float nearest = score_of(search.range.end - 1);
    const auto is_close = [&](float score) {
      const float own = nearness(score, row.best, depth);
      return (own >= farthest) & (own <= nearest);
    };
    for_each_within(row, (fabsf(depth) - farthest) * 1.001f + FLT_MIN, is_close, [&](float score, int id) {
      visit(make_key(nearness(score, row.best, depth), id), by_count ? 1 : mass_of(score, row.best));
    });
  };
  LLMKIT_DETAIL_NO_UNROLL
  for (bool is_first = true; search.range.end - search.range.low > 1; is_first = false) {
    if (!search.shrink(row.team, row.cleared_histogram(), nearness_bins{search.range, is_first}, for_each)) return 0;
  }
  return search.range.low;
}

/// Collective. The last key that a band keeps: with it the mass reaches `target`, and the count `count`.
template <class Row>
LLMKIT_DETAIL_OUTLINE key wide_band_edge(Row row, float depth, mass target, int count) {
  key edge = no_edge;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round < (count > 1 ? 2 : 1); ++round) {
    edge =
        smaller(edge, band_crossing(row, depth, round == 1, round == 1 ? static_cast<std::uint64_t>(count) : target));
  }
  return edge == 0 ? no_edge : edge;
}

/// Collective. Sets the bits of the groups that stay, which are ready after the next sync.
template <class Row>
LLMKIT_DETAIL_OUTLINE group_map wide_group_map(Row row, group_choice asked, std::uint32_t* kept) {
  const auto score_at = [&](int id) {
    const float base = row.base_score(id);
    return make_key(base, id) >= row.floor ? row.mapped(base) : removed;
  };
  const int size = row.width / asked.groups;
  for_each_index(row.team, max_groups / 32, [&](int word) { kept[word] = 0; });
  row.team.sync();
  group_ranking(row.team, asked, size)
      .template judge<1>(score_at, row.shared().walk().group_scores, [&](int group, bool stays) {
        if (stays) row.team.set_bits(kept[group / 32], bit_of(group));
      });
  return {kept, size, asked.zero_rejected ? 0 : removed};
}

}  // namespace llmkit::detail
