// Carries out cuts by mass, by threshold and around a score on a narrow row. All of these are collective.
#pragma once

#include <llmkit/engine/chain/features.hpp>
#include <llmkit/engine/narrow/first.hpp>

namespace llmkit::detail {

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

/// Carries out a threshold or a mass cut. If that would leave fewer entries than it must keep, it keeps so many.
template <class Row>
LLMKIT_DETAIL_INLINE void cut_by_value(Row& row, const cut_request& request) {
  const float best = row.best();
  if (best == removed) return;
  key edge = lowest_live_key;
  const auto key_of = [](float score, int id) { return score != removed ? make_key(score, id) : 0; };
  if (request.kind == cut_kind::mass) {
    const key crossing_key = edge_by_mass(row, key_of, request, best);
    edge = larger(edge, request.crossing_entry == crossing::drop ? crossing_key + 1 : crossing_key);
  }
  const auto stays = [&](float score, int id) {
    return make_key(score, id) >= edge && (!request.is_threshold() || request.admits(score, best));
  };
  if (row.warp().total(row.count_own(stays)) >= request.count) {
    row.keep_where(stays);
  } else {
    keep_first_in_place(row, request.count);
  }
}

template <class Row>
LLMKIT_DETAIL_INLINE void cut_prefix(Row& row, const cut_request& request) {
  if (request.kind == cut_kind::first) {
    cut_to_first(row, request.count);
  } else if (request.kind != cut_kind::all) {
    on_full_path(row, [&] { cut_by_value(row, request); });
  }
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

}  // namespace llmkit::detail
