// The one pass that reads every entry, and leaves each tile's maximum and, if asked, its sum.
#pragma once

#include <cstdint>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// Collective over each warp. Calls `summarise(part, tile, writes)` with the scores of each tile as loaded, while the
/// loads of `Depth` tiles are in flight. Whole warps make the call, so lanes with no tile left repeat the last one.
template <int Depth, class Row, class Summarise>
LLMKIT_DETAIL_INLINE void stream_tiles(const Row& row, tile_span span, Summarise summarise) {
  using team = typename Row::team_type;
  constexpr int stride = Row::tiles_at_once;
  const int in_warp = row.tile_slot() % (team::warp_size / team::tile_lanes);
  typename Row::loaded queue[Depth]{};
  LLMKIT_DETAIL_NO_UNROLL
  for (int first = span.begin + row.tile_slot() - in_warp - Depth * stride; first < span.end; first += Depth * stride) {
    LLMKIT_DETAIL_UNROLL
    for (int d = 0; d < Depth; ++d) {
      const int now = first + d * stride;
      const int later = now + Depth * stride;
      const typename Row::loaded current = queue[d];
      if (later < span.end) queue[d] = row.load(smaller(later + in_warp, span.end - 1));
      if (now >= span.begin && now < span.end) {
        summarise(current.unpack(), now + in_warp, row.lane() == 0 && now + in_warp < span.end);
      }
    }
  }
}

/// The same with no overlap of loads and work, and so with twice the loads in flight for the same registers.
template <int Depth, class Row, class Summarise>
LLMKIT_DETAIL_INLINE void sweep_tiles(const Row& row, tile_span span, Summarise summarise) {
  using team = typename Row::team_type;
  constexpr int stride = Row::tiles_at_once;
  const int in_warp = row.tile_slot() % (team::warp_size / team::tile_lanes);
  LLMKIT_DETAIL_NO_UNROLL
  for (int first = span.begin + row.tile_slot() - in_warp; first < span.end; first += Depth * stride) {
    typename Row::loaded batch[Depth];
    LLMKIT_DETAIL_UNROLL
    for (int d = 0; d < Depth; ++d) {
      if (d == 0 || first + d * stride < span.end)
        batch[d] = row.load(smaller(first + d * stride + in_warp, span.end - 1));
    }
    LLMKIT_DETAIL_UNROLL
    for (int d = 0; d < Depth; ++d) {
      const int tile = first + d * stride + in_warp;
      if (d == 0 || first + d * stride < span.end)
        summarise(batch[d].unpack(), tile, row.lane() == 0 && tile < span.end);
    }
  }
}

/// Collective. Summarises the tiles of `span` into `into`, and tells each thread whether it met a NaN.
template <class Team, class Chain, class T>
LLMKIT_DETAIL_INLINE bool summarise(const wide_row<Team, Chain, T>& row, tile_span span, tile_summaries into) {
  using part = typename wide_row<Team, Chain, T>::part;
  const auto tile_max = [&](float own) {
    return row.team.template reduce_lanes<Team::tile_lanes>(own, [](float a, float b) { return max_of_numbers(a, b); });
  };
  bool saw_nan = false;

  if (!row.has_sums && row.base_maps == 0) {
    constexpr int depth = Team::size == 1 ? 1 : 8 / static_cast<int>(sizeof(T));  // 128 bytes a thread
    sweep_tiles<depth>(row, span, [&](part scores, int tile, bool writes) {
      const float best = tile_max(scores.max_of_raw(saw_nan));
      if (writes) into.maxima[tile] = best;
    });
    return saw_nan;
  }

  stream_tiles<1>(row, span, [&](part scores, int tile, bool writes) {
    float best = scores.max_of_raw(saw_nan);
    row.to_base(scores);
    if (plan<Chain>::may_reorder && row.base_maps != 0) best = scores.max();
    best = tile_max(best);
    if (writes) into.maxima[tile] = best;
    if (!row.has_sums) return;
    const auto add = [](float a, float b) { return a + b; };
    const float top = max_of_numbers(row.mapped(best), -FLT_MAX);  // an empty tile must not give -inf - -inf
    row.map(scores);
    const float own = scores.reduce([&](float score) { return fast_exp(score - top); }, add);
    const float sum = row.team.template reduce_lanes<Team::tile_lanes>(own, add);
    if (writes) into.sums[tile] = sum;
  });
  return saw_nan;
}

/// Collective. Takes over the summaries in `from`, which the whole team can see, and finds the row's best tile.
template <class Row>
LLMKIT_DETAIL_INLINE void adopt_summaries(Row& row, tile_summaries from) {
  const bool copies = from.maxima != row.summaries.maxima;
  key own = 0;
  for (int tile = row.team.rank(); tile < row.tiles(); tile += Row::team_type::size) {
    const float best = from.maxima[tile];
    if (copies && row.has_sums) row.summaries.sums[tile] = from.sums[tile];
    if (copies) row.summaries.maxima[tile] = best;
    own = larger(own, make_key(best, tile));
  }
  const key best = row.team.max(own);
  row.best_base = score_of(best);
  row.best_tile = id_of(best);
}

}  // namespace llmkit::detail
