// Asks a step for its cut, on a wide row or on a shortlist.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/engine/chain/bind.hpp>

namespace llmkit::detail {

enum class filter_kind : std::uint8_t { none, band, head, groups, off };

struct answer {
  cut_request request;  ///< For a band, in its order.
  filter_kind filter = filter_kind::none;
  float depth = 0;
  group_choice groups = {};
};

/// Collective. Changes a step that the whole team may still be reading, and is about to read again.
template <class Team, class Change>
LLMKIT_DETAIL_INLINE void change_step(const Team& team, Change change) {
  team.sync();
  if (team.thread_rank() == 0) change();
  team.sync();
}

/// Collective for a stage that surveys the row, or forces an entry.
template <class Stage, class Reader>
LLMKIT_DETAIL_INLINE auto adapt_to(const Stage& stage, const row_stats& row, [[maybe_unused]] const Reader& reader) {
  if constexpr (surveys<Stage>) {
    return reader.after_survey(stage).adapt(row);
  } else if constexpr (std::same_as<adapted_t<Stage>, only_id>) {
    only_id wanted = stage.adapt(row);
    if (!reader.has_entry(wanted.id)) wanted.id = -1;
    return wanted;
  } else {
    return stage.adapt(row);
  }
}

/// Collective. What the step at `position`, which reads statistics, makes of `row`. One that adapts is replaced.
template <class Team, class Plan, class Reader>
LLMKIT_DETAIL_INLINE answer eval_rule(const Team& team, const Plan& steps, step_set position, const row_stats& row,
                                      const Reader& reader) {
  using features = typename Plan::features;
  answer given;
  steps.template visit<typename features::stats_readers>(position, [&]<class Stage>(const Stage& stage) {
    if constexpr (adapts<Stage>) {
      const auto adapted = adapt_to(stage, row, reader);
      const bool on = is_on(adapted, row.index);
      if constexpr (rule<adapted_t<Stage>>) {
        if (on) given.request = cut_access::unwrap(adapted.cut(row));
      }
      if (!on) given.filter = filter_kind::off;
      change_step(team, [&] {
        step& own = steps.first_step(position);
        own.stage.template hold<typename features::all>(adapted);
        own.request = given.request;
        own.roles &= static_cast<std::uint16_t>(on ? ~step::reads_stats : 0);
      });
    } else if constexpr (asks_for<Stage, band_cut>) {
      const band_cut cut = stage.cut(row);
      given = {cut_access::unwrap(cut), filter_kind::band, cut_access::depth(cut)};
      if (given.request.kind == cut_kind::all) given.filter = filter_kind::off;
    } else if constexpr (asks_for<Stage, head_cut>) {
      given = {{}, filter_kind::head, cut_access::depth(stage.cut(row))};
    } else if constexpr (group_rule<Stage>) {
      given.filter = filter_kind::groups;
      given.groups = cut_access::unwrap(stage.cut(row));
    } else {
      given.request = cut_access::unwrap(stage.cut(row));
    }
  });
  return given;
}

/// Collective. Where the band or the head that a step asked for ends.
template <class Features, class Reader>
LLMKIT_DETAIL_INLINE key edge_of_filter([[maybe_unused]] Reader& reader, [[maybe_unused]] step_set position,
                                        [[maybe_unused]] const answer& given, [[maybe_unused]] const measured& row) {
  if constexpr (Features::may_cut_band) {
    if (given.filter == filter_kind::band) {
      return reader.band_edge(given.depth, mass_goal_of(given.request, row.total), given.request.count);
    }
  }
  if constexpr (Features::may_cut_head) {
    if (given.filter == filter_kind::head) return reader.head_edge(position, given.depth);
  }
  return no_edge;
}

/// Collective. What the step at `position` leaves to do: a prefix to keep. A cut that is no prefix becomes the
/// step's map, and a map that has nothing to do is taken out of the plan. A band also gives the prefix that holds it,
/// which spares that map the rest of the row.
///
/// `reader` looks at the row: it has `measure`, `after_survey`, `has_entry`, `band_edge` and `head_edge`, as
/// `shortlist` has.
template <class Team, class Plan, class Reader>
LLMKIT_DETAIL_INLINE cut_request request_of([[maybe_unused]] const Team& team, Plan& steps, step_set position,
                                            [[maybe_unused]] Reader&& reader) {
  using features = typename Plan::features;
  step& own = steps.first_step(position);
  if constexpr (features::may_read_stats) {
    if (own.is(step::reads_stats)) {
      const measured row = reader.measure(static_cast<stats>(own.needs));
      const answer given = eval_rule(team, steps, position, row.stats, reader);
      if (given.filter == filter_kind::none) return given.request;

      if constexpr (features::may_cut_groups && requires { reader.choose_groups(position, given.groups); }) {
        if (given.filter == filter_kind::groups) {
          reader.choose_groups(position, given.groups);
          return {};
        }
      }
      const key edge = edge_of_filter<features>(reader, position, given, row);
      if (edge == no_edge) {
        steps.skip_map(position);
        return {};
      }
      change_step(team, [&] { own.filter = {edge, row.stats.max, given.depth}; });
      if (!features::may_cut_band || given.filter != filter_kind::band) return {};
      return cut_access::unwrap(keep_within(deepest_in_band(given.depth, score_of(edge))));
    }
  }
  return own.request;
}

/// Collective. For a step with state, notes how probabilities are made from scores just after its cut.
template <class Team, class Plan, class Reader>
LLMKIT_DETAIL_INLINE void note_scale([[maybe_unused]] const Team& team, [[maybe_unused]] const Plan& steps,
                                     [[maybe_unused]] step_set position, [[maybe_unused]] Reader&& reader) {
  if constexpr (Plan::features::may_update_state) {
    if (!steps.updates_state(position)) return;
    const row_stats row = reader.measure(stats::log_sum).stats;
    change_step(team, [&] { steps.first_step(position).scale = {row.max, row.max_logprob}; });
  }
}

/// Whether a live entry takes part in the head cut at `position`.
template <class Plan>
LLMKIT_DETAIL_INLINE bool is_unspared(const Plan& steps, step_set position, int id) {
  bool spared = false;
  steps.template visit<typename Plan::features::head_rules>(
      position, [&](const auto& stage) { spared = is_spared(stage, coord{steps.row(), id}); });
  return !spared;
}

}  // namespace llmkit::detail
