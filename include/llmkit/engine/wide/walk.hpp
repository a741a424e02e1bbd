// Walks a row's steps in order: on the wide row for as long as it must, and then on a shortlist.
#pragma once

#include <llmkit/engine/wide/cuts.hpp>
#include <llmkit/engine/wide/long_list.hpp>
#include <llmkit/engine/wide/overlay/build.hpp>
#include <llmkit/engine/wide/pass/summarise.hpp>
#include <llmkit/engine/wide/reader.hpp>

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
  row.expect(summary::maxima);
  row.best = row.mapped(row.best_base);
  return new_order;
}

/// What a pass over the row should leave, for the first of `rules` or else for the operation.
template <class Row>
LLMKIT_DETAIL_INLINE summary summary_for(const Row& row, step_set rules, bool reads_total) {
  if (rules == 0) return reads_total ? summary::sums : summary::maxima;
  const step& first = row.steps.first_step(rules);
  if (Row::features::may_read_stats && first.is(step::reads_stats))
    return first_summary_for(static_cast<stats>(first.needs));
  return first.request.kind == cut_kind::mass ? summary::sums : summary::maxima;
}

/// Collective. Brings the row to the point just before the first of `rules`.
template <class Row>
LLMKIT_DETAIL_INLINE void advance(Row& row, step_set rules, [[maybe_unused]] bool reads_total) {
  [[maybe_unused]] const step_set old_base_maps = row.base_maps;
  [[maybe_unused]] const bool new_order = take_maps_before(row, rules);
  if constexpr (Row::features::may_reorder) {
    if (!new_order) return;
    const step_set added = row.base_maps & ~old_base_maps;
    const key old_floor = row.floor;
    if (row.team.thread_rank() == 0) row.steps.first_step(added & row.steps.reordering()).floor_before = old_floor;
    row.floor = lowest_live_key;
    row.is_plain_overlay = false;
    if constexpr (Row::features::may_overlay) {
      const bool overlay_changes = (added & (row.steps.touching() | row.steps.masks())) != 0;
      if (overlay_changes && !rebuild_overlay(row)) return row.refuse();
    }
    row.expect(summary_for(row, rules, reads_total));
    resummarise(row, {old_floor, added});
    adopt_summaries(row, row.summaries);
  }
}

/// Takes all maps and cuts out of the row. Its summaries are left as they are.
template <class Row>
LLMKIT_DETAIL_INLINE void forget_walk(Row& row) {
  row.base_maps = row.lead_maps = 0;
  row.floor = lowest_live_key;
  row.is_clean = row.is_plain_overlay = row.has_few = false;
  row.expect(summary::maxima);
}

/// Collective. Takes the row back to just before the first rule of its plan, which has changed.
template <class Row>
LLMKIT_DETAIL_INLINE void start_again(Row& row, bool reads_total) {
  forget_walk(row);
  take_maps_before(row, row.steps.rules());
  if constexpr (Row::features::may_overlay) {
    if (!rebuild_overlay(row)) return row.refuse();
  }
  row.expect(summary_for(row, row.steps.rules(), reads_total));
  resummarise(row, {});
  adopt_summaries(row, row.summaries);
}

/// A mass cut that has not been carried out. An entry stays if the mass before it (or with it) is short of `target`.
struct open_cut {
  mass target = 0;  ///< 0 if there is no such cut.
  crossing crossing_entry = crossing::keep;
};

struct wide_walk {
  int shortlist_size = 0;   ///< 0 if the row is still wide, or dead.
  step_set last_rule = 0;   ///< The one that made the shortlist.
  step_set rules_left = 0;  ///< For the shortlist, or the one that is open.
  open_cut last_cut{};      ///< If there is one, the row stands just before it.
};

/// Collective. Whether the first of `rules` is a threshold that removes all that the mass cut at `position` would, as
/// min-p often does after top-p. To weigh the few entries that it admits is far cheaper than to find that cut's edge.
template <class Row>
LLMKIT_DETAIL_INLINE bool is_overtaken(const Row& row, step_set position, step_set rules, mass target) {
  if (!Row::features::may_cut_threshold || rules == 0 || row.steps.updates_state(position)) return false;
  const cut_request next = row.steps.first_step(rules).request;
  Row later = row;
  if (!next.is_threshold() || next.count > 1 || take_maps_before(later, rules)) return false;
  if (later.best == removed || !next.admits(later.best, later.best)) return false;
  const key lowest = larger(row.floor, lowest_admitted(later, next));
  if (tiles_reaching(row, lowest) > row.tiles() / 2) return false;
  const mass admitted = row.mass_of_entries(lowest);
  return admitted + rounding_allowance(admitted) < target;
}

/// What an operation asks of a walk.
struct walk_goal {
  step_set rules = 0;        ///< Those that are still to run.
  bool reads_total = false;  ///< Whether the total mass of what is left will be read.
  /// A draw may be left a last mass cut: to test one entry against it is far cheaper than to find its edge.
  bool only_draws = false;
  int most_entries = 0;  ///< If it is not 0, a row that is still wide after the rules is cut to so many.
};

/// Collective. Runs the rules and the maps after them, until one makes a shortlist.
template <class Row>
LLMKIT_DETAIL_INLINE wide_walk walk_wide(Row& row, walk_goal goal) {
  step_set rules = goal.rules;
  LLMKIT_DETAIL_NO_UNROLL
  for (; (rules != 0 || goal.most_entries > 0) && row.best != removed; advance(row, rules, goal.reads_total)) {
    const step_set position = first_of(rules);
    rules &= ~position;
    cut_request request = cut_access::unwrap(keep_first(goal.most_entries));
    if (position != 0) {
      request = request_of(row.team, row.steps, position, wide_reader(row));
    } else {
      goal.most_entries = 0;
    }

    const mass_goal kept = request.kind == cut_kind::mass ? mass_goal_of(request, row.total_mass()) : mass_goal{};
    const bool is_last = rules == 0 && row.steps.reordering() < position && !row.steps.updates_state(position);
    if (goal.only_draws && is_last && kept.target > unit_mass && request.count == 1) {
      return {.rules_left = position, .last_cut = {kept.target, request.crossing_entry}};
    }
    if (kept.target > unit_mass && is_overtaken(row, position, rules, kept.target)) continue;

    const bool stays_wide = row.steps.needs_row(row.team, row.steps.maps() & ~row.base_maps);
    if (const int size = wide_cut(row, request, kept, stays_wide).run(); size > 0) {
      return {.shortlist_size = size, .last_rule = position, .rules_left = rules};
    }
    row.fresh = summary::maxima;
    note_scale(row.team, row.steps, position, wide_reader(row));
  }
  return {};
}

/// The row after the maps that follow an open cut.
template <class Row>
LLMKIT_DETAIL_INLINE Row with_all_maps(Row row) {
  take_maps_before(row, 0);
  return row;
}

/// Where a walk has ended.
struct walk_end {
  int listed = 0;     ///< The entries with which the shortlist started, or 0 if the row is still wide.
  int list_size = 0;  ///< Those that it has left. Only the first warp knows them.
  step_set open_rule = 0;
  open_cut last_cut{};  ///< If there is one, the row stands just before `open_rule`.
};

/// Collective over the first warp.
template <class Row>
LLMKIT_DETAIL_INLINE auto list_left(Row& row, const walk_end& end) {
  return shortlist(row.team.warp(), row.steps, row.shared(), end.list_size);
}

/// Only the first warp knows this of a shortlist.
template <class Row>
LLMKIT_DETAIL_INLINE bool is_dead(Row& row, const walk_end& end) {
  if (end.listed > 0) return row.in_first_warp() && list_left(row, end).best() == removed;
  return row.best == removed || (end.last_cut.target != 0 && with_all_maps(row).best == removed);
}

template <class Plan>
struct finished_list {
  Plan steps;
  int size;
};

/// Collective over one warp. Runs the rest of the chain, whose maps are `maps`, on a shortlist.
struct run_on_list {
  template <class Warp, class Plan>
  LLMKIT_DETAIL_INLINE finished_list<Plan> operator()(Warp warp, Plan steps,
                                                      storage_ptr<row_storage, Warp::input> storage, wide_walk walked,
                                                      step_set maps) const {
    shortlist list(warp, steps, *storage.get(), walked.shortlist_size);
    list.finish(walked.last_rule, maps, walked.rules_left);
    return {steps, list.size()};
  }
};

/// Collective. The first warp runs the rest of the chain on the shortlist, if there is one. The others do not wait.
template <class Row>
LLMKIT_DETAIL_INLINE walk_end finish_shortlist(Row& row, const wide_walk& walked) {
  walk_end end{.listed = walked.shortlist_size, .open_rule = walked.rules_left, .last_cut = walked.last_cut};
  if (end.listed > 0 && same_in_warp(row.team.thread_rank()) < Row::team_type::warp_size) {
    const step_set maps = row.steps.maps() & ~(row.base_maps | row.lead_maps);
    // With stages that read statistics this is much code, of which the fast and the full path then share one copy.
    const auto [steps, size] =
        call_if<Row::features::may_read_stats>(run_on_list{}, row.team.warp(), row.steps, row.storage, walked, maps);

    row.steps = steps;
    end.list_size = size;
  }
  return end;
}

/// Collective. Whether the row has died with a step on that gives way. `walk` then starts it again.
template <class Row>
LLMKIT_DETAIL_INLINE bool must_give_way([[maybe_unused]] Row& row, [[maybe_unused]] const walk_end& end) {
  if constexpr (Row::features::may_give_way) {
    row.has_died = row.may_give_way && !row.is_refused && row.team.any(is_dead(row, end));
  }
  return Row::features::may_give_way && row.has_died;
}

/// Collective. The full path: runs the goal's rules and all that follows them, for any chain on any row. The
/// first of them may have `opened` a shortlist already.
template <class Row>
LLMKIT_DETAIL_INLINE walk_end walk(Row& row, walk_goal goal, wide_walk opened = {}) {
  LLMKIT_DETAIL_NO_UNROLL
  for (;; opened = {}) {
    if constexpr (Row::features::may_give_way) {
      if (row.has_died) {
        row.may_give_way = false;
        row.steps.give_way(row.team);
        start_again(row, goal.reads_total);
        goal.rules = row.steps.rules();
      }
    }
    const walk_end end = finish_shortlist(row, opened.shortlist_size > 0 ? opened : walk_wide(row, goal));
    if (!must_give_way(row, end)) return end;
  }
}

}  // namespace llmkit::detail
