// Sorts a chain's types of stage by what the engine has to call them for. Code is compiled for each type, however often
// and wherever the chain holds it, and none for a feature that no type uses.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/demand.hpp>
#include <llmkit/core/forcing.hpp>
#include <llmkit/engine/chain/step.hpp>
#include <llmkit/engine/common/statistics.hpp>
#include <type_traits>

namespace llmkit::detail {

/// What runs in place of a stage with `mask`.
struct mask_map {
  static constexpr bool takes_removed = true;
  static constexpr bool divides_plainly = true;

  mask_view words;

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t word(int index) const {
    return index < words.size() ? words[index] : 0;
  }

  LLMKIT_DETAIL_INLINE float operator()(float score, coord at) const {
    return (word(at.id / 32) >> at.id % 32 & 1) != 0 ? score : removed;
  }
};

/// What runs on a wide row in place of a stage that has chosen groups.
struct group_map {
  const std::uint32_t* kept = nullptr;  ///< A bit for each group.
  int size = 1;
  float rejected = removed;

  LLMKIT_DETAIL_INLINE float operator()(float score, coord at) const {
    const unsigned group = static_cast<unsigned>(at.id) / static_cast<unsigned>(size);
    return (kept[group / 32] >> group % 32 & 1) != 0 ? score : rejected;
  }
};

/// The order of a `band_cut`.
LLMKIT_DETAIL_INLINE float nearness(float score, float best, float depth) {
  return -fminf(fabsf(difference(difference(best, score), depth)), FLT_MAX);
}

/// No entry that is as near to `depth` as `farthest` lies further below the best than this.
LLMKIT_DETAIL_INLINE float deepest_in_band(float depth, float farthest) {
  return (fabsf(depth) - farthest) * 1.001f + FLT_MIN;
}

template <class Stage>
LLMKIT_DETAIL_INLINE bool is_spared([[maybe_unused]] const Stage& stage, [[maybe_unused]] coord at) {
  if constexpr (spares<Stage>) {
    return stage.spares(at);
  } else {
    return false;
  }
}

/// What a step's stage makes of a live score.
template <class Stage>
LLMKIT_DETAIL_INLINE float run_map(const Stage& stage, [[maybe_unused]] const filter_edge& filter, float score,
                                   coord at) {
  if constexpr (asks_for<Stage, band_cut>) {
    return make_key(nearness(score, filter.best, filter.depth), at.id) >= filter.edge ? score : removed;
  } else if constexpr (asks_for<Stage, head_cut>) {
    return make_key(score, at.id) <= filter.edge || is_spared(stage, at) ? score : removed;
  } else {
    return clean(static_cast<float>(stage(score, at)));
  }
}

template <class Bound>
struct running_type {
  using type = std::conditional_t<masks<Bound>, mask_map, Bound>;
};

template <adapts Bound>
struct running_type<Bound> {
  using type = adapted_t<Bound>;
};

template <group_rule Bound>
struct running_type<Bound> {
  using type = group_map;
};

/// What a bound stage has become by the time that it maps.
template <class Bound>
using running_t = typename running_type<Bound>::type;

template <class S>
concept entry_map = map<S> || filter_rule<S>;

template <class S>
concept reordering_map = (map<S> && !keeps_order<S>) || filter_rule<S> || touch_map<S>;

template <class S>
concept lowering_map = reordering_map<S> && may_only_lower<S>;

/// Whether its cut may be a threshold. Our top-k and top-p say that theirs is none, which spares a kernel that code.
template <class Bound>
concept may_ask_threshold = (rule<Bound> || adapts<Bound> || asks_for<Bound, band_cut>) && !never_asks_threshold<Bound>;

template <class Bound>
concept stats_reader =
    (rule<Bound> && needs_of<Bound> != stats::none) || filter_rule<Bound> || group_rule<Bound> || adapts<Bound>;

/// Whether the walk puts another stage in its place.
template <class Bound>
concept chooser = adapts<Bound> || group_rule<Bound>;

/// What the engine measures before it asks a stage.
template <class Bound>
inline constexpr stats measures_for =
    stats_reader<Bound> ? needs_of<Bound> | (asks_for<Bound, band_cut> ? stats::log_sum : stats::none) : stats::none;

template <class Stage>
struct sources_of {
  using type = type_set<>;
};

template <touches Stage>
struct sources_of<Stage> {
  using type = type_set<source_t<Stage>>;
};

template <class Bounds, class Runnings, class Sources>
struct features_from;

template <class... Bounds, class... Runnings, class Sources>
struct features_from<type_set<Bounds...>, type_set<Runnings...>, Sources> {
  using all = union_of<type_set<Runnings...>, type_set<Bounds...>>;
  using sources = Sources;

  using entry_maps = union_of<set_if<entry_map<Runnings>, Runnings>...>;
  using unmasked_maps = union_of<set_if<entry_map<Runnings> && !std::is_same_v<Runnings, mask_map>, Runnings>...>;
  using ordered_maps = union_of<set_if<map<Runnings> && keeps_order<Runnings>, Runnings>...>;
  using touch_maps = union_of<set_if<touch_map<Runnings>, Runnings>...>;
  using lazy_maps = union_of<ordered_maps, set_if<map<Runnings> && lowering_map<Runnings>, Runnings>...>;
  using head_rules = union_of<set_if<asks_for<Runnings, head_cut>, Runnings>...>;
  using stateful = union_of<set_if<updates_state<Runnings>, Runnings>...>;
  using stats_readers = union_of<set_if<stats_reader<Bounds>, Bounds>...>;

  static constexpr bool may_reorder = (reordering_map<Runnings> || ...);
  static constexpr bool may_lower = (lowering_map<Bounds> || ...);
  static constexpr bool may_cut_threshold = (may_ask_threshold<Bounds> || ...);
  static constexpr bool may_mask = (masks<Bounds> || ...);
  static constexpr bool may_touch = Sources::size > 0;
  static constexpr bool may_overlay = may_mask || may_touch;
  static constexpr bool may_cut_band = (asks_for<Runnings, band_cut> || ...);
  static constexpr bool may_cut_head = head_rules::size > 0;
  static constexpr bool may_update_state = stateful::size > 0;
  static constexpr bool may_read_stats = stats_readers::size > 0;
  static constexpr bool may_cut_groups = (group_rule<Bounds> || ...);
  static constexpr bool may_choose = (is_choice_edge<Bounds> || ...);
  static constexpr bool may_give_way = (gives_way<Bounds> || ...);
  static constexpr stats may_measure = (stats::none | ... | measures_for<Bounds>);
  static constexpr bool may_read_entropy = has(may_measure, stats::entropy);
  static constexpr bool may_read_spread = (reads_spread(measures_for<Bounds>) || ...);
  static constexpr bool may_read_sum = has(may_measure, stats::sum);
  static constexpr bool may_read_moments = may_read_entropy || may_read_spread;
};

template <class Stages>
struct chain_features;

template <class... Stages>
struct chain_features<type_set<Stages...>>
    : features_from<union_of<type_set<bound_t<Stages>>...>, union_of<type_set<running_t<bound_t<Stages>>>...>,
                    union_of<typename sources_of<Stages>::type...>> {
  using span_watchers = union_of<set_if<watches_span<Stages>, bound_t<Stages>>...>;

  /// Whether a stage is there to keep a count. Only then are the long list and a cluster's histogram compiled.
  static constexpr bool may_count = (has_count<Stages> || ...);
  static constexpr bool may_refuse = (may_lack_argument<Stages> || ...);
};

template <class Chain>
using features_of = chain_features<typename link_traits<Chain>::stages>;

}  // namespace llmkit::detail
