// The fast path: most chains open with a cut that leaves a shortlist.
#pragma once

#include <llmkit/engine/wide/lazy_shortlist.hpp>
#include <llmkit/engine/wide/walk.hpp>

namespace llmkit::detail {

/// Collective over each warp. The count with which the chain opens, or `every_entry` for a threshold, if a shortlist
/// may hold what that leaves and finish the chain; or else 0.
template <class Row>
LLMKIT_DETAIL_INLINE int opening_count(const Row& row) {
  if constexpr (Row::features::may_cut_threshold) {
    if (const step_set rules = row.steps.rules(); rules != 0 && row.steps.first_step(rules).request.is_threshold()) {
      const bool suits = row.steps.first_step(rules).request.count == 1 && row.width > 1;
      return suits && !row.steps.needs_row(row.team, row.steps.maps() & ~row.base_maps) ? every_entry : 0;
    }
  }
  return small_count_of(row);
}

/// Collective over each warp. Whether `lowering` is quicker on a few candidates. An overlay of a short history is
/// quicker if its cost hides behind the loads, or if several blocks share it.
template <class Row>
LLMKIT_DETAIL_INLINE bool is_worth_deferring(const Row& row, step_set lowering, int blocks) {
  // A stage's state needs the overlay after the draw, and a row that has no room for one must be refused before that.
  if ((lowering & row.steps.touching()) != 0 && row.steps.stateful(row.team) != 0) return false;
  if ((lowering & row.steps.maps_all()) != 0) return true;

  const int short_history = blocks > 1 || sizeof(*row.input) == 4 ? 3072 : 256;
  const auto is_long = [&](int position) {
    using sources = typename Row::features::sources;
    return (lowering >> position & 1) != 0 &&
           mention_count<sources>(row.steps.first_step(1u << position)) > short_history;
  };
  return row.team.bits_where(is_long) != 0;
}

/// Collective over each warp, before the first pass by so many blocks. Takes out of the row the last base maps that
/// only lower scores, if the chain may open on a shortlist. Returns whether there were any.
template <class Row>
LLMKIT_DETAIL_INLINE bool defer_lowering_maps(Row& row, int blocks) {
  const step_set lowering = row.steps.with_role(row.team, row.base_maps, step::lowers);
  const step_set masks = row.base_maps & row.steps.masks();
  const step_set others = row.base_maps & row.steps.reordering() & ~(lowering | masks);
  const step_set eager = masks | (row.base_maps & through_last(others));
  if ((lowering & ~eager) == 0 || (eager & row.steps.maps_all()) != 0) return false;
  if (!is_worth_deferring(row, lowering & ~eager, blocks) || opening_count(row) == 0) return false;
  row.base_maps = eager;
  row.lead_maps = 0;
  return true;
}

template <class Row>
LLMKIT_DETAIL_INLINE bool has_deferred_maps(const Row& row) {
  const step_set before_rules = row.steps.reordering() & before_first(row.steps.rules());
  return Row::features::may_lower && (before_rules & ~row.base_maps) != 0;
}

/// For a row whose base maps are none, or a plain overlay. As constants, these values let the compiler leave out the
/// code for all other rows.
template <class Row>
LLMKIT_DETAIL_INLINE Row as_plain(Row row) {
  row.is_plain_overlay = true;
  if (!Row::features::may_overlay) row.base_maps = 0;
  return row;
}

/// Where a walk stands once its first rule has made a shortlist of this size, or failed to.
template <class Row>
LLMKIT_DETAIL_INLINE wide_walk opened_with(const Row& row, int size) {
  const step_set rules = row.steps.rules();
  return {.shortlist_size = size, .last_rule = first_of(rules), .rules_left = rules & (rules - 1)};
}

/// Collective. Makes the shortlist of a row that `has_deferred_maps`, and returns its size; or else takes the whole row
/// through those, and returns 0.
template <class Row>
LLMKIT_DETAIL_INLINE int open_lazily(Row& row) {
  Row mapped = row;
  take_maps_before(mapped, row.steps.rules());
  mapped.is_plain_overlay = false;

  int size = 0;
  if (row.base_maps == 0 || row.is_plain_overlay) {
    // Left as a call, this reads the row through memory, and nvcc 13.0 may never finish inferring address spaces.
    with_widest_vectors([&]() __attribute__((always_inline)) {
      size = lazy_shortlist(as_plain(row), mapped).make(opening_count(mapped));
    });
  }
  if (size > 0) {
    row = mapped;
  } else {
    row.team.sync();
    advance(row, row.steps.rules(), false);
  }
  return size;
}

/// Collective. Makes the shortlist of a plain row, as most are, and returns its size or 0. `walk_wide` could do this
/// too. But this copy is straight code, with no rare work to jump over or to keep registers for.
template <class Row>
LLMKIT_DETAIL_INLINE int open_plainly(Row& row) {
  const bool is_plain =
      row.is_clean && !needs_global_summaries(row.width) && (row.base_maps == 0 || row.is_plain_overlay);
  const int count = is_plain && row.best != removed && !has_deferred_maps(row) ? opening_count(row) : 0;
  if (count == 0) return 0;

  key lowest = lowest_live_key;
  if (Row::features::may_cut_threshold && count == every_entry) {
    const cut_request request = row.steps.first_step(row.steps.rules()).request;
    if (!request.admits(row.best, row.best)) return 0;
    lowest = lowest_admitted(row, request);
  }

  Row plain = as_plain(row);
  plain.is_clean = true;
  plain.summaries.maxima = row.shared().pass.maxima;
  plain.width = smaller(row.width, resident_tiles * tile_width);
  int size = 0;
  with_widest_vectors([&] { size = make_shortlist(plain, count, lowest); });
  if (size == 0) row.floor = lowest;  // the walk goes on from the closer bound
  return size;
}

}  // namespace llmkit::detail
