// Takes clean input through the maps that end with the last one that reorders.
//
// These are calls of their own. Every visit to a tile needs one, and a copy in each would take minutes to compile.
#pragma once

#include <llmkit/engine/wide/overlay/overlay.hpp>

namespace llmkit::detail {

// Masks come first wherever they stand: what is removed stays removed, and no map looks at another entry.
template <class Plan, class T, int Lanes>
LLMKIT_DETAIL_OUTLINE tile_part<T, Lanes> through_base_maps(Plan steps, [[maybe_unused]] const overlay* changes,
                                                            step_set maps, tile_part<T, Lanes> scores) {
  if constexpr (Plan::features::may_mask) changes->mask(scores);
  [[maybe_unused]] tile_part<T, Lanes> aside = scores;
  steps.for_each_order(maps, [&](key floor_before, step_set run, [[maybe_unused]] step_set last) {
    if (floor_before != lowest_live_key) scores.remove_below(floor_before);
    steps.map(run & steps.maps_all(), scores.scores, [&](int i) { return scores.id(i); });
    if constexpr (Plan::features::may_choose) {
      const step& own = steps.first_step(last);
      if (own.is(step::starts_choice) || own.is(step::ends_choice)) {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < scores.size; ++i) own.swap_aside(scores.scores[i], aside.scores[i]);
      }
    }
    if constexpr (Plan::features::may_touch) {
      if ((changes->maps & ~(last - 1)) != last) return;
      changes->patch(scores, changes->scores);
      if (Plan::features::may_choose && changes->aside != nullptr) changes->patch(aside, changes->aside);
    }
  });
  return scores;
}

struct base_entry {
  float score = removed;
  float aside = removed;  ///< What `choose_by` has set aside.
};

template <class Plan>
LLMKIT_DETAIL_OUTLINE base_entry through_base_maps(Plan steps, [[maybe_unused]] const overlay* changes, step_set maps,
                                                   float input, int id) {
  float score[] = {input};
  float aside = removed;
  if constexpr (Plan::features::may_overlay) {
    if (!changes->allows(id)) return {};
    if (changes->holds(id)) {
      const int cell = changes->touched.cell_of(id);
      score[0] = changes->scores[cell];
      if (Plan::features::may_choose && changes->aside != nullptr) aside = changes->aside[cell];
      maps &= ~changes->maps;
    }
  }
  steps.for_each_order(maps, [&](key floor_before, step_set run, [[maybe_unused]] step_set last) {
    if (make_key(score[0], id) < floor_before) score[0] = removed;
    steps.map(run & steps.maps_all(), score, [&](int /*i*/) { return id; });
    if constexpr (Plan::features::may_choose) steps.first_step(last).swap_aside(score[0], aside);
  });
  return {score[0], aside};
}

}  // namespace llmkit::detail
