// Tells the stages with state what was drawn.
#pragma once

#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/walk.hpp>

namespace llmkit::detail {

/// Collective. `token` goes through the maps again as far as each of `stateful`. The last comes first, so that
/// no map runs after its stage's state has changed.
template <class Row>
LLMKIT_DETAIL_OUTLINE void run_after_draw(Row row, step_set stateful, int token) {
  using features = typename Row::features;
  LLMKIT_DETAIL_NO_UNROLL
  while (stateful != 0) {
    const step_set position = last_of(stateful);
    stateful &= ~position;
    take_maps_before(row, position);
    if constexpr (features::may_touch) {
      // The overlay holds the scores after its last stage alone.
      const step_set wanted = row.base_maps & through_last(row.base_maps & row.steps.touching());
      if (row.shared().changes.maps != wanted) build_overlay(row, false);
    }
    if (row.team.thread_rank() != 0) continue;
    const row_scale scale = row.steps.first_step(position).scale;
    const float logprob = difference(row.mapped(row.base_score(token)), scale.best) + scale.max_logprob;
    row.steps.template visit<typename features::stateful>(
        position, [&](const auto& stage) { stage.after_draw(coord{row.steps.row(), token}, logprob); });
  }
}

/// Collective. Gives every thread the first thread's token.
template <class Team>
LLMKIT_DETAIL_INLINE int share_token(const Team& team, int token) {
  return static_cast<int>(team.max(team.thread_rank() == 0 ? static_cast<key>(token - dead_token) : 0)) + dead_token;
}

/// Collective. The first thread knows `token`.
template <class Row>
LLMKIT_DETAIL_INLINE void update_state([[maybe_unused]] const Row& row, [[maybe_unused]] step_set stateful,
                                       [[maybe_unused]] int token) {
  if constexpr (Row::features::may_update_state) {
    if (stateful == 0) return;
    token = share_token(row.team, token);
    if (token >= 0) run_after_draw(row, row.steps.stateful(row.team), token);  // one may have adapted to be off
  }
}

}  // namespace llmkit::detail
