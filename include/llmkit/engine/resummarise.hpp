// A later pass, for a new order or for statistics. It reads only the tiles that still hold a live entry.
#pragma once

#include <llmkit/engine/summarise_tile.hpp>

namespace llmkit::detail {

/// Collective. Summarises the row as `row.fresh` says. `old_floor` goes with the maxima that this replaces.
template <class Row>
LLMKIT_DETAIL_OUTLINE void resummarise(Row row, key old_floor) {
  using team_type = typename Row::team_type;
  const tile_summariser<Row> summariser(row, row.summaries);
  const bool maps_revive = summariser.lead_maps_revive();
  const std::uint16_t* hot = row.shared().hot_tiles;
  const int in_warp = row.team.rank() % team_type::warp_size / team_type::tile_lanes;
  row.for_each_span([&](tile_span span) {
    row.team.sync();
    const int count = row.list_hot(span, [&](int tile) {
      const bool is_hot = row.is_hot(tile, old_floor);
      if (!is_hot) row.summaries.maxima[tile] = removed;
      return is_hot;
    });
    // Lanes with no tile left take the last one again, so that shuffles stay converged.
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row.tile_slot(); i - in_warp < count; i += row.tiles_at_once()) {
      if (const int ahead = i + 2 * row.tiles_at_once(); ahead < count) {
        Row::loaded::prefetch_tile(row.input, row.width, hot[ahead], row.lane());
      }
      auto scores = row.base_scores(row.load(hot[smaller(i, count - 1)]));
      if (row.floor != lowest_live_key) scores.remove_below(row.floor);
      const int tile = i < count && row.lane() == 0 ? hot[i] : -1;
      const float best = summariser.write_maximum(tile, scores.max());
      if (row.fresh != summary::maxima) summariser.write_sums(tile, scores, best, maps_revive);
    }
  });
  row.team.sync();
}

}  // namespace llmkit::detail
