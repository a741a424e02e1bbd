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
#include <llmkit/engine/wide/candidates.hpp>
#include <llmkit/engine/wide/tail_bound.hpp>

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
/// never does. It is not below `lowest`. Each round is a pass over the tiles that may hold it, until few entries can.
template <class Row>
LLMKIT_DETAIL_INLINE key band_crossing(const Row& row, float depth, key lowest, bool by_count, std::uint64_t target) {
  row_storage& s = row.shared();
  search_phase& memory = s.search();
  radix_select<mass_histogram> search{{lowest, make_key(0, 0) + 1}, target};
  const auto for_each = [&](auto visit) {
    const float farthest = score_of(search.range.low);
    const float nearest = score_of(search.range.end - 1);
    const auto is_close = [&](float score) {
      const float own = nearness(score, row.best, depth);
      return (own >= farthest) & (own <= nearest);
    };
    std::uint32_t at = 0;
    for_each_within(row, deepest_in_band(depth, farthest), is_close, [&](float score, int id) {
      const key entry = make_key(nearness(score, row.best, depth), id);
      visit(entry, by_count ? 1 : mass_of(score, row.best));
      if (at >= shortlist_capacity || !search.range.contains(entry)) return;
      at = row.team.fetch_add(s.finalist_count, 1);
      if (at < shortlist_capacity) memory.finalists[at] = entry;
    });
  };
  const auto weight_of = [&](key entry) {
    return by_count ? 1 : mass_of(row.mapped(row.base_score(id_of(entry))), row.best);
  };

  LLMKIT_DETAIL_NO_UNROLL
  for (bool is_first = true; search.range.end - search.range.low > 1; is_first = false) {
    const std::uint64_t of_range = search.target;
    const auto adder = row.cleared_histogram();
    if (row.team.thread_rank() == 0) s.finalist_count = 0;  // the pass starts with a sync
    if (!search.shrink(row.team, adder, nearness_bins{search.range, is_first}, for_each)) return 0;
    if (const auto count = static_cast<int>(s.finalist_count); count <= shortlist_capacity) {
      return crossing_finalist(row.team, s, memory.finalists, memory.finalist_weights, count, of_range, weight_of,
                               search.range.low);
    }
  }
  return search.range.low;
}

/// Collective. The last key that a band keeps: with it the mass reaches its target, and the count `count`.
template <class Row>
LLMKIT_DETAIL_OUTLINE key wide_band_edge(Row row, float depth, mass_goal goal, int count) {
  // A band that reaches from the best entry to the tail has the mass.
  const float of_tail = nearness(row.mapped(tail_border(row, goal.spare)), row.best, depth);
  const key lowest = make_key(smaller(of_tail, nearness(row.best, row.best, depth)), last_id);
  key edge = no_edge;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round < (count > 1 ? 2 : 1); ++round) {
    const bool by_count = round == 1;
    const std::uint64_t target = by_count ? static_cast<std::uint64_t>(count) : goal.target;
    edge = smaller(edge, band_crossing(row, depth, by_count ? lowest_live_key : lowest, by_count, target));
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
