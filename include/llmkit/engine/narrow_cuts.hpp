// Carries out each kind of cut on a narrow row. All of these are collective.
#pragma once

#include <cfloat>
#include <cstdint>
#include <llmkit/core/cut.hpp>
#include <llmkit/engine/ask.hpp>
#include <llmkit/engine/groups.hpp>
#include <llmkit/engine/mass.hpp>
#include <llmkit/engine/narrow_row.hpp>
#include <llmkit/engine/ranking.hpp>

namespace llmkit::detail {

/// Numbers the keys of a narrow row without gaps, so that a bisection wastes no step on ids that it cannot have.
struct dense_key {
  static constexpr key id_mask = max_narrow_width - 1;

  LLMKIT_DETAIL_INLINE static std::uint64_t of(key entry) {
    return (entry >> 32) * max_narrow_width + (entry & id_mask);
  }

  LLMKIT_DETAIL_INLINE static key expand(std::uint64_t dense) {
    return dense / max_narrow_width << 32 | (last_id & ~id_mask) | (dense & id_mask);
  }
};

/// The key with which the running weight reaches `target`, or the last if it never does. Entries rank by
/// `key_of(score, id)`, which is 0 for those that take no part; some entry does. `weight_from(key)` is collective.
template <class Row, class KeyOf, class WeightFrom>
LLMKIT_DETAIL_INLINE key bisect(const Row& row, KeyOf key_of, WeightFrom weight_from, std::uint64_t target) {
  key least = no_edge;
  key greatest = 0;
  row.for_each([&](float score, int id) {
    const key own = key_of(score, id);
    least = smaller(least, own - 1);
    greatest = larger(greatest, own);
  });
  std::uint64_t low = dense_key::of(least_across(row.warp(), least) + 1);
  std::uint64_t high = dense_key::of(row.warp().max(greatest));
  LLMKIT_DETAIL_NO_UNROLL
  while (low < high) {
    const std::uint64_t middle = high - (high - low) / 2;
    const std::uint64_t weight = weight_from(dense_key::expand(middle));
    low = weight >= target ? middle : low;
    high = weight >= target ? high : middle - 1;
  }
  return dense_key::expand(low);
}

template <class Row, class KeyOf>
LLMKIT_DETAIL_INLINE key edge_by_count(const Row& row, KeyOf key_of, int count) {
  const auto count_from = [&](key lowest) {
    return static_cast<std::uint64_t>(
        row.warp().total(row.count_own([&](float score, int id) { return key_of(score, id) >= lowest; })));
  };
  return bisect(row, key_of, count_from, static_cast<std::uint64_t>(count));
}

/// The crossing entry of a mass cut, or 0 if there is none. The row is not dead.
template <class Row, class KeyOf>
LLMKIT_DETAIL_INLINE key edge_by_mass(const Row& row, KeyOf key_of, const cut_request& request, float best) {
  const auto mass_from = [&](key lowest) {
    mass own = 0;
    row.for_each([&](float score, int id) { own += key_of(score, id) >= lowest ? mass_of(score, best) : 0; });
    return row.warp().sum(own);
  };
  const mass total = mass_from(1);
  const mass target = crossing_mass(request, total);
  return target <= total ? bisect(row, key_of, mass_from, target) : 0;
}

/// A score that the first `k` live entries reach, and seldom 40% more unless scores tie. The row falls into twice as
/// many parts as a list has entries, and this is the k-th largest of their maxima.
template <class Row>
LLMKIT_DETAIL_INLINE float bound_on_first(const Row& row, int k) {
  constexpr int parts = 2 * list_capacity / Row::warp_type::warp_size;
  float best[parts];
  row.best_of_parts(best);
  std::uint32_t left[parts];
  LLMKIT_DETAIL_UNROLL
  for (int part = 0; part < parts; ++part) left[part] = ordinal_of(best[part]);
  std::uint32_t bound = 0;
  LLMKIT_DETAIL_NO_UNROLL
  do {
    std::uint32_t own = 0;
    LLMKIT_DETAIL_UNROLL
    for (const std::uint32_t ordinal : left) own = larger(own, ordinal);
    bound = row.warp().max_word(own);
    LLMKIT_DETAIL_UNROLL
    for (std::uint32_t& ordinal : left) ordinal = ordinal == bound ? 0 : ordinal;
  } while (--k > 0);
  return score_at_ordinal(larger(bound, static_cast<std::uint32_t>(lowest_live_key >> 32)));
}

/// Keeps the first `k` entries, as a list if they fit one.
template <class Row>
LLMKIT_DETAIL_INLINE void cut_to_first(Row& row, int k) {
  if (row.is_list_within(k)) return;
  const bool fits_list = k <= list_capacity;
  const float bound = fits_list ? bound_on_first(row, k) : -FLT_MAX;
  const auto may_stay = [&](float score, int /*id*/) { return score >= bound; };
  counted_off counted = row.warp().count_off(row.count_own(may_stay));

  // Ranking costs the square of their number.
  if (!fits_list || counted.total > 2 * list_capacity) [[unlikely]] {
    if (counted.total > k) {
      const auto key_of = [&](float score, int id) { return may_stay(score, id) ? make_key(score, id) : 0; };
      const key edge = edge_by_count(row, key_of, k);
      row.keep_where([&](float score, int id) { return make_key(score, id) >= edge; });
    }
    if (!fits_list) return;
    counted = row.warp().count_off(row.count_own(may_stay));
  }
  rank_entries(
      row, counted, may_stay, [](float score, int /*id*/) { return score; },
      [&](entry own, int rank) {
        if (rank < k) row.shared().list[rank] = own;
      });
  row.warp().sync();
  row.become_list(smaller(counted.total, k));
}

/// Carries out a threshold or a mass cut, unless that would leave fewer entries than it must keep.
template <class Row>
LLMKIT_DETAIL_INLINE bool try_cut_by_value(Row& row, const cut_request& request) {
  const float best = row.best();
  if (best == removed) return true;
  key edge = lowest_live_key;
  if (request.kind == cut_kind::mass) {
    const auto key_of = [](float score, int id) { return score != removed ? make_key(score, id) : 0; };
    const key crossing_key = edge_by_mass(row, key_of, request, best);
    edge = larger(edge, request.crossing_entry == crossing::drop ? crossing_key + 1 : crossing_key);
  }
  const auto stays = [&](float score, int id) {
    return make_key(score, id) >= edge && (!request.is_threshold() || request.admits(score, best));
  };
  if (row.warp().total(row.count_own(stays)) < request.count) return false;
  row.keep_where(stays);
  return true;
}

template <class Row>
LLMKIT_DETAIL_INLINE void cut_prefix(Row& row, const cut_request& request) {
  if (request.kind == cut_kind::all) return;
  if (request.kind == cut_kind::first || !try_cut_by_value(row, request)) cut_to_first(row, request.count);
}

/// `best` is the row's, which is not dead.
template <class Row>
LLMKIT_DETAIL_INLINE void cut_band(Row& row, band_cut cut, float best) {
  const cut_request request = cut_access::unwrap(cut);
  if (request.kind == cut_kind::all) return;
  const auto key_of = [&](float score, int id) {
    return score != removed ? make_key(nearness(score, best, cut_access::depth(cut)), id) : 0;
  };
  key edge = edge_by_mass(row, key_of, request, best);
  if (request.count > 1) edge = smaller(edge, edge_by_count(row, key_of, request.count));
  row.keep_where([&](float score, int id) { return key_of(score, id) >= edge; });
}

template <class Row, class Stage>
LLMKIT_DETAIL_INLINE void cut_head(Row& row, const Stage& stage, head_cut cut, float best) {
  const auto takes_part = [&](float score, int id) {
    return score != removed && difference(best, score) <= cut_access::depth(cut) &&
           !is_spared(stage, coord{row.index(), id});
  };
  key last = no_edge;
  row.for_each([&](float score, int id) { last = takes_part(score, id) ? smaller(last, make_key(score, id)) : last; });
  last = least_across(row.warp(), last);
  row.keep_where([&](float score, int id) { return make_key(score, id) <= last || !takes_part(score, id); });
}

template <class Row>
LLMKIT_DETAIL_INLINE void cut_groups(Row& row, group_choice asked) {
  // A division of integers would take longer than the ranking. These are exact for a narrow row.
  constexpr int fraction_bits = 22;
  const auto quotient = [](int a, int b) { return static_cast<float>(a) * fast_reciprocal(static_cast<float>(b)); };
  const auto size = static_cast<int>(quotient(row.width(), asked.groups) + 0.5f);
  if (!is_within_limits(asked) || size * asked.groups != row.width()) [[unlikely]] {
    return row.refuse();
  }
  const unsigned groups_per_id = static_cast<unsigned>(quotient(1 << fraction_bits, size)) + 2;

  float* of_id = row.shared().groups.of_id;
  row.store(of_id);
  row.warp().sync();
  // The scores' memory then takes a ceiling for each group.
  group_ranking(row.warp(), asked, size)
      .template judge<smaller(Row::each, 8)>([&](int id) { return of_id[id]; }, row.shared().groups.of_group,
                                             [&](int group, bool stays) { of_id[group] = stays ? FLT_MAX : removed; });
  row.warp().sync();
  const auto ceiling_of = [&](int id) { return of_id[static_cast<unsigned>(id) * groups_per_id >> fraction_bits]; };
  if (asked.zero_rejected) {
    row.transform([&](float score, int id) { return score != removed && ceiling_of(id) == removed ? 0 : score; });
  } else {
    row.transform([&](float score, int id) { return min_of_numbers(ceiling_of(id), score); });
  }
}

}  // namespace llmkit::detail
