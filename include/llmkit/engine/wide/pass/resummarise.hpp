// A pass through all the base maps, for a new order or for statistics. It is a call of its own, so that the usual first
// pass has none.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/wide/pass/summarise_tile.hpp>

namespace llmkit::detail {

/// Collective. Summarises `tiles` as `row.fresh` says, and tells each thread whether it met a NaN.
///
/// `old_floor` goes with the maxima that this replaces, and spares it the tiles with no live entry. It is 0 if there
/// are no maxima yet.
template <class Row>
LLMKIT_DETAIL_OUTLINE bool summarise_mapped(Row row, tile_span tiles, tile_summaries into, key old_floor) {
  using team_type = typename Row::team_type;
  const tile_summariser<Row> summariser(row, into);
  const bool maps_revive = summariser.lead_maps_revive();
  const std::uint16_t* hot = row.shared().walk().hot_tiles;
  const int in_warp = row.team.thread_rank() % team_type::warp_size / team_type::tile_lanes;
  bool saw_nan = false;
  split_for_storage(tiles, [&](tile_span span) {
    row.team.sync();
    const int count = row.list_hot(span, [&](int tile) {
      const bool is_hot = old_floor == 0 || row.is_hot(tile, old_floor);
      if (!is_hot) into.maxima[tile] = removed;
      return is_hot;
    });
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
LLMKIT_DETAIL_INLINE void resummarise(Row& row, key old_floor) {
  out_of_line(row, [=](const Row& own) { return summarise_mapped(own, {0, own.tiles()}, own.summaries, old_floor); });
}

}  // namespace llmkit::detail
