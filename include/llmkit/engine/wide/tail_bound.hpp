// Rules out a row's long tail for a band, from the tiles' sums and without a load.
#pragma once

#include <cfloat>
#include <llmkit/engine/wide/row.hpp>

namespace llmkit::detail {

/// Collective. No less than the mass of the entries whose base scores lie below `border`.
template <class Row>
LLMKIT_DETAIL_INLINE mass mass_below_at_most(const Row& row, float border) {
  const float of_full_tile = tile_width * relative_weight(row.mapped(border), row.best);
  mass own = 0;
  for_each_index(row.team, row.tiles(), [&](int tile) {
    if (!row.is_hot(tile, row.floor)) return;
    const float maximum = row.summaries.maxima[tile];
    const float top = relative_weight(row.mapped(maximum), row.best);
    const float below = top * (row.summaries.sums[tile] - (maximum >= border ? 1.0f : 0.0f));
    own += to_mass(min_of_numbers(max_of_numbers(below, 0), of_full_tile));
  });
  return row.team.sum(own);
}

/// Collective. A high base score, below which all entries together weigh less than `spare`; or else -FLT_MAX.
template <class Row>
LLMKIT_DETAIL_INLINE float tail_border(const Row& row, mass spare) {
  constexpr float deepest = 32;
  constexpr int rounds = 6;
  float found = -FLT_MAX;
  float depth = deepest / 2;
  float stride = depth;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round < rounds && row.has_sums; ++round) {
    const bool is_safe = mass_below_at_most(row, row.best_base - depth) < spare;
    if (is_safe) found = row.best_base - depth;
    stride /= 2;
    depth += is_safe ? -stride : stride;
  }
  return found;
}

}  // namespace llmkit::detail
