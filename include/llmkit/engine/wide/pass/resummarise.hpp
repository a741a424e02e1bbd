// A pass through all the base maps, for a new order or for statistics. It is a call of its own, so that the usual first
// pass has none.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/forcing.hpp>
#include <llmkit/engine/wide/pass/summarise_tile.hpp>

namespace llmkit::detail {

/// What is known of the maxima that a pass replaces.
struct old_maxima {
  key floor = 0;            ///< It spares the pass the tiles with no live entry. It is 0 if there are no maxima yet.
  step_set added_maps = 0;  ///< The base maps that they lack.
};

/// A head cut, such as XTC's, removes only entries above its edge. If it is the only one of `added_maps` that reorders,
/// this is that edge; or else 0.
template <class Row>
LLMKIT_DETAIL_INLINE key edge_of_added_head([[maybe_unused]] const Row& row, [[maybe_unused]] step_set added_maps) {
  if constexpr (Row::features::may_cut_head) {
    const step_set added = added_maps & row.steps.reordering();
    if (added != 0 && added == first_of(added) && row.steps.template holds<typename Row::features::head_rules>(added)) {
      return row.steps.first_step(added).filter.edge;
    }
  }
  return 0;
}

/// Whether the first of `added_maps` that reorders leaves one entry, which lies in another tile.
template <class Row>
LLMKIT_DETAIL_INLINE bool is_forced_out([[maybe_unused]] const Row& row, [[maybe_unused]] step_set added_maps,
                                        [[maybe_unused]] int tile) {
  bool is_out = false;
  if constexpr (Row::features::all::template contains<only_id>) {
    const step_set added = added_maps & row.steps.reordering();
    if (added != 0 && row.steps.template holds<type_set<only_id>>(added)) {
      row.steps.first_step(added).stage.template visit_as<only_id>(
          [&](only_id own) { is_out = tile != tile_of(own.id); });
    }
  }
  return is_out;
}

/// Updates a tile's `maximum` if that needs no load: the tile has no live entry, or none above `head_edge`.
template <class Row>
LLMKIT_DETAIL_INLINE bool settle_unread(const Row& row, int tile, old_maxima old, key head_edge, float& maximum) {
  if (!row.is_hot(tile, old.floor) || is_forced_out(row, old.added_maps, tile)) {
    maximum = removed;
    return true;
  }
  if (head_edge == 0 || row.sure_key(tile) < old.floor) return false;
  const float best = row.steps.map_in_order(old.added_maps & ~row.steps.reordering(), maximum);
  if (make_key(best, tile * tile_width) > head_edge) return false;
  maximum = best;
  return true;
}

/// Collective. Summarises `tiles` as `row.fresh` says, and tells each thread whether it met a NaN.
template <class Row>
LLMKIT_DETAIL_OUTLINE bool summarise_mapped(Row row, tile_span tiles, tile_summaries into, old_maxima old) {
  using team_type = typename Row::team_type;
  const tile_summariser<Row> summariser(row, into);
  const bool maps_revive = summariser.lead_maps_revive();
  const std::uint16_t* hot = row.shared().walk().hot_tiles;
  const int in_warp = row.team.thread_rank() % team_type::warp_size / team_type::tile_lanes;
  const key head_edge = row.fresh == summary::maxima ? edge_of_added_head(row, old.added_maps) : 0;
  bool saw_nan = false;
  split_for_storage(tiles, [&](tile_span span) {
    row.team.sync();
    if (row.team.thread_rank() == 0) row.shared().has_raw_maxima = false;
    const int count = row.list_hot(
        span, [&](int tile) { return old.floor == 0 || !settle_unread(row, tile, old, head_edge, into.maxima[tile]); });
    // Lanes with no tile left take the last one again, so that shuffles stay converged.
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row.tile_group(); i - in_warp < count; i += row.tiles_at_once()) {
      if (const int ahead = i + 2 * row.tiles_at_once(); ahead < count) {
        Row::loaded::prefetch_tile(row.input, row.width, hot[ahead], row.lane());
      }
      const auto bits = row.load(hot[smaller(i, count - 1)]);
      saw_nan = saw_nan || std::isnan(bits.raw_max());
      auto scores = row.base_scores(bits);
      if (row.floor != lowest_live_key) scores.remove_below(row.floor);
      const int tile = i < count && row.lane() == 0 ? hot[i] : -1;
      const float best = summariser.write_maximum(tile, scores.max());
      if (row.fresh != summary::maxima) summariser.write_sums(tile, scores, best, maps_revive);
    }
  });
  row.team.sync();
  return saw_nan;
}

/// Collective. Summarises the whole row again, in place.
template <class Row>
LLMKIT_DETAIL_INLINE void resummarise(Row& row, old_maxima old) {
  out_of_line(row, [=](const Row& own) { return summarise_mapped(own, {0, own.tiles()}, own.summaries, old); });
}

}  // namespace llmkit::detail
