// Walks a row's steps in order: on the wide row for as long as it must, and then on a shortlist.
#pragma once

#include <llmkit/engine/shortlist.hpp>
#include <llmkit/engine/summarise.hpp>
#include <llmkit/engine/wide_cuts.hpp>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// Takes in the maps that come before the first of `rules`. Returns whether one of them starts a new order.
template <class Row>
LLMKIT_DETAIL_INLINE bool take_maps_before(Row& row, step_set rules) {
  const step_set maps = row.steps.maps() & before_first(rules);
  const step_set base_maps = maps & through_last(maps & row.steps.reordering());
  if (maps == (row.base_maps | row.lead_maps)) return false;
  const bool new_order = base_maps != row.base_maps;
  row.base_maps = base_maps;
  row.lead_maps = maps & ~base_maps;
  row.has_sums = false;
  row.best = row.mapped(row.best_base);
  return new_order;
}

/// Whether a pass over the row should add up its tiles, for the first of `rules` or else for the operation.
template <class Row>
LLMKIT_DETAIL_INLINE bool sums_pay_off(const Row& row, step_set rules, bool reads_total) {
  return rules == 0 ? reads_total : row.steps.needs_mass(rules);
}

/// Collective. Brings the row to the point just before the first of `rules`.
template <class Row>
LLMKIT_DETAIL_INLINE void advance(Row& row, step_set rules, bool reads_total) {
  [[maybe_unused]] const step_set old_base_maps = row.base_maps;
  [[maybe_unused]] const bool new_order = take_maps_before(row, rules);
  if constexpr (decltype(row.steps)::may_reorder) {
    if (!new_order) return;
    if (row.team.rank() == 0) row.steps.first_step(row.steps.reordering() & ~old_base_maps).floor_before = row.floor;
    row.floor = lowest_live_key;
    row.has_sums = sums_pay_off(row, rules, reads_total);
    row.team.sync();
    tile_stream stream(row.team, row.input, row.width, {0, row.tiles()}, 1);
    summarise(row, stream, row.summaries);
    row.team.sync();
    adopt_summaries(row, row.summaries);
  }
}

/// A mass cut that has not been carried out. An entry stays if the mass before it (or with it) is short of `target`.
struct open_cut {
  mass target = 0;  ///< 0 if there is no such cut.
  crossing crossing_entry = crossing::keep;
};

struct wide_walk {
  int shortlist_size = 0;   ///< 0 if the row is still wide, or dead.
  step_set rules_left = 0;  ///< For the shortlist, or the one that is open.
  open_cut last_cut{};      ///< If there is one, the row stands just before it.
};

/// Collective. Runs `rules` and the maps after them. An operation that only draws can do without the row's total mass,
/// and may be left a last mass cut: to test one entry against it is far cheaper than to find its edge.
template <class Row>
LLMKIT_DETAIL_INLINE wide_walk walk_wide(Row& row, step_set rules, bool reads_total, bool only_draws) {
  LLMKIT_DETAIL_NO_UNROLL
  for (; rules != 0 && row.best != removed; advance(row, rules, reads_total)) {
    const cut_request request = row.steps.request(rules, row.best, [&] { return log_of(row.total_mass()); });
    const step_set position = first_of(rules);
    rules &= ~position;
    const mass target = request.kind == cut_kind::mass ? crossing_mass(request, row.total_mass()) : 0;
    const bool is_last = rules == 0 && row.steps.reordering() < position;
    if (only_draws && is_last && target > unit_mass && request.count == 1) {
      return {.shortlist_size = 0, .rules_left = position, .last_cut = {target, request.crossing_entry}};
    }
    if (const int size = wide_cut(row, request, target).run(); size > 0) {
      return {.shortlist_size = size, .rules_left = rules, .last_cut = {}};
    }
  }
  return {};
}

/// Collective over the first warp. Runs the rest of the chain.
template <class Row>
LLMKIT_DETAIL_INLINE auto walk_shortlist(const Row& row, const wide_walk& walked) {
  shortlist list(row.team.warp(), row.steps, row.shared(), walked.shortlist_size);
  list.finish(row.steps.maps() & ~(row.base_maps | row.lead_maps), walked.rules_left);
  return list;
}

}  // namespace llmkit::detail
