// Turns a stage into the step that it is for one row.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/noise.hpp>
#include <llmkit/engine/chain/features.hpp>

namespace llmkit::detail {

template <class Bound>
consteval unsigned roles_of() {
  using running = running_t<Bound>;
  unsigned roles = 0;
  if (entry_map<running> || touch_map<running>) roles |= step::maps;
  if (reordering_map<running>) roles |= step::reorders;
  if (reordering_map<running> && !masks<Bound> && !filter_rule<Bound>) roles |= step::rearranges;
  if (entry_map<running>) roles |= masks<Bound> ? step::masks : step::maps_all;
  if (touch_map<running>) roles |= step::touches;
  if (stats_reader<Bound>) roles |= step::cuts | step::reads_stats;
  if (updates_state<running>) roles |= step::cuts | step::updates_state;
  if (group_rule<Bound>) roles |= step::groups;
  if (gives_way<Bound>) roles |= step::gives_way;
  if (chooser<Bound>) roles |= step::is_replaced;
  if (is_choice_edge<Bound>) roles |= std::same_as<Bound, choice_start> ? step::starts_choice : step::ends_choice;
  return roles;
}

template <class Features, class Bound>
LLMKIT_DETAIL_INLINE void describe([[maybe_unused]] const Bound& bound, [[maybe_unused]] int row, bool on, step& into) {
  constexpr unsigned fixed_roles = roles_of<Bound>();
  unsigned roles = fixed_roles;
  cut_request request;
  if constexpr (masks<Bound>) {
    const mask_map mask{on ? bound.mask(row) : mask_view()};
    on = mask.words.given();
    into.stage.hold<typename Features::all>(mask);
  } else if constexpr (chooser<Bound>) {
    if constexpr (Features::may_give_way) into.chooser.hold<typename Features::all>(bound);
    into.stage.hold<typename Features::all>(bound);
  } else if constexpr (fixed_roles != 0) {
    into.stage.hold<typename Features::all>(bound);
  }
  if constexpr (stats_reader<Bound>) {
    into.needs = static_cast<std::uint16_t>(measures_for<Bound>);
  } else if constexpr (rule<Bound>) {
    if (on) request = cut_access::unwrap(bound.cut(row_stats{.index = row}));
    if (request.kind != cut_kind::all) roles |= step::cuts;
  }
  if constexpr (lowering_map<Bound>) roles |= bound.only_lowers() ? step::lowers : 0;
  if constexpr ((fixed_roles & step::reorders) != 0) into.floor_before = lowest_live_key;
  into.request = request;
  into.roles = static_cast<std::uint16_t>(on ? roles : 0);
}

/// What acts in the stage's place. A stage without `bind` is not copied.
template <class Stage>
LLMKIT_DETAIL_INLINE decltype(auto) bind_stage(const Stage& stage, [[maybe_unused]] int row,
                                               [[maybe_unused]] const rng& noise) {
  if constexpr (binds_coin<Stage>) {
    return stage.bind(row, row_noise(noise, row).coin());
  } else if constexpr (binds<Stage>) {
    return stage.bind(row);
  } else {
    return stage;
  }
}

template <class Bound>
LLMKIT_DETAIL_INLINE bool is_on([[maybe_unused]] const Bound& bound, [[maybe_unused]] int row) {
  if constexpr (may_be_off<Bound>) {
    return !bound.off(row);
  } else {
    return true;
  }
}

template <class Chain>
LLMKIT_DETAIL_INLINE bool any_lacks_argument([[maybe_unused]] const Chain& chain, [[maybe_unused]] int row,
                                             [[maybe_unused]] const rng& noise) {
  bool lacks = false;
  if constexpr (features_of<Chain>::may_refuse) {
    for (int position = 0; position < link_traits<Chain>::size(chain, row); ++position) {
      link_traits<Chain>::visit(chain, row, position,
                                [&](const auto& stage) { lacks |= lacks_argument(stage, noise.step.given()); });
    }
  }
  return lacks;
}

template <class Features, class Stage>
LLMKIT_DETAIL_INLINE void bind_step(const Stage& stage, int row, const rng& noise, step& into) {
  const auto& bound = bind_stage(stage, row, noise);
  bool on = is_on(bound, row);
  if constexpr (touches<Stage>) {
    if (on) {
      const auto source = stage.touches(row);
      on = source.size() > 0;
      into.source.hold<typename Features::sources>(source);
    }
  }
  describe<Features>(bound, row, on, into);
  if constexpr (watches_span<Stage>) {
    if (on) into.source.hold<type_set<open_span>>(stage.span(row));  // until the step is described again
  }
  if constexpr (may_lack_argument<Stage>) {
    if (lacks_argument(stage, noise.step.given())) into.roles = step::refuses;
  }
  if constexpr (Features::may_give_way) into.bound_roles = into.roles;
}

}  // namespace llmkit::detail
