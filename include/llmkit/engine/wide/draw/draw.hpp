// The draw, on a shortlist or on a wide row.
#pragma once

#include <cstdint>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/draw/gumbel_max.hpp>
#include <llmkit/engine/wide/draw/update_state.hpp>
#include <llmkit/engine/wide/long_list.hpp>
#include <llmkit/engine/wide/opening.hpp>

namespace llmkit::detail {

struct drawn {
  int id = 0;
  float below_best = 0;
};

/// Collective. Every thread learns the winner. `log_variable_at(i)` is for the entry at that position.
template <class Warp, class Plan, class LogVariableAt>
LLMKIT_DETAIL_INLINE drawn draw(const shortlist<Warp, Plan>& list, LogVariableAt log_variable_at) {
  if (list.size() == 1) return {list.id(0), 0};
  const float best = list.best();
  key own = 0;
  int own_position = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = list.team().thread_rank(); i < list.size(); i += Warp::size()) {
    const key entry = make_key(list.score(i) - best - log_variable_at(i), list.id(i));
    own_position = entry > own ? i : own_position;
    own = larger(own, entry);
  }
  const key winner = list.team().max(own);
  const int position = list.team().total(own == winner ? own_position : 0);
  return {id_of(winner), list.score(position) - best};
}

enum class verdict : std::uint8_t { stays, goes, too_close };

/// Collective. What an open cut does to a live entry.
template <class Row>
LLMKIT_DETAIL_INLINE verdict judge(const Row& row, const open_cut& cut, key entry) {
  const bool counts_own = cut.crossing_entry == crossing::drop;
  if (row.has_sums) {
    // Whole tiles overestimate the mass before the entry, at no load.
    const mass of_tiles = row.mass_of_tiles(entry);
    const mass own = counts_own ? 0 : mass_of(row.mapped(score_of(entry)), row.best);
    if (of_tiles + rounding_allowance(of_tiles) < cut.target + own) return verdict::stays;
  }
  const mass before = row.mass_of_entries(counts_own ? entry : entry + 1);
  if (before + rounding_allowance(before) < cut.target) return verdict::stays;
  return before >= cut.target + rounding_allowance(before) ? verdict::goes : verdict::too_close;
}

/// Collective. Every thread learns the winner. The winner of the whole row is also the winner after an open cut, if it
/// survives that cut. If it does not, neither does any entry after it, and the draw is repeated on the rest.
/// Returns -1 if rounding could decide: the cut must then be carried out, for a draw to agree with `apply`.
template <class Row>
LLMKIT_DETAIL_INLINE int draw(const Row& row, const open_cut& cut, const row_noise& noise) {
  Row field = with_all_maps(row);
  LLMKIT_DETAIL_NO_UNROLL
  for (;;) {
    const int id = gumbel_max<Row>(field, noise).run();
    if (id == last_id) return row.best_tile * tile_width;  // a faulty stage must not lead to a wild read
    if (cut.target == 0) return id;
    const key entry = make_key(row.base_score(id), id);
    if (const verdict fate = judge(row, cut, entry); fate != verdict::goes) return fate == verdict::stays ? id : -1;
    field.floor = entry + 1;
  }
}

/// A dead row's, by default.
struct draw_outcome {
  int token = dead_token;
  float logprob = removed;  ///< Only if the job `reads_total`.
  bool is_refused = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE row_status status() const {
    if (token >= 0) return row_status::ok;
    return status_of_dead(is_refused);
  }
};

/// Collective. The first warp learns the outcome. While it finishes the chain, the other warps make the noise, which
/// serves each entry that no map moves.
template <class Row>
LLMKIT_DETAIL_INLINE draw_outcome draw_from_list(Row& row, const walk_end& end, bool reads_total) {
  using team_type = typename Row::team_type;
  row_storage& s = row.shared();
  const int helpers = team_type::size() - team_type::warp_size;
  const bool is_helped = helpers > 0 && end.listed > 1;
  const bool in_first_warp = same_in_warp(row.team.thread_rank()) < team_type::warp_size;
  if (!in_first_warp && is_helped) {
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row.team.thread_rank() - team_type::warp_size; i < end.listed; i += helpers)
      s.list().log_noise[i] = log_variable(s.noise, s.list().first_ids[i]);
  }
  if (is_helped) row.team.sync();
  if (!in_first_warp) return {};

  const auto list = list_left(row, end);
  if (list.best() == removed) return {};
  const drawn winner = draw(list, [&](int i) {
    const bool is_made = is_helped && (!Row::features::may_reorder || s.list().first_ids[i] == list.id(i));
    return is_made ? s.list().log_noise[i] : log_variable(s.noise, list.id(i));
  });
  return {winner.id, reads_total ? winner.below_best - log_of(list.total_mass()) : 0};
}

/// Collective. The outcome for the winner of a row that is still wide. `total` gives the mass of what is left.
template <class Row, class Total>
LLMKIT_DETAIL_INLINE draw_outcome outcome_for(const Row& row, int token, bool reads_total, Total total) {
  return {token, reads_total ? row.mapped(row.base_score(token)) - row.best - log_of(total()) : 0};
}

/// Collective. For a row that `suits_long_list`. The list is made here, unless a cluster has `listed` it. It gives no
/// token if the list overflows or dies.
template <class Row>
LLMKIT_DETAIL_OUTLINE draw_outcome draw_from_long_list(Row row, bool reads_total, int listed = 0,
                                                       edge_search first_cut = {}) {
  long_list list(row);
  step_set rules = row.steps.rules();
  if (listed > 0) {
    list.adopt(listed, first_cut);
  } else if (!list.make(row.steps.first_step(rules).request.count)) {
    return {};
  }
  LLMKIT_DETAIL_NO_UNROLL
  for (; rules != 0 && row.best != removed; take_maps_before(row, rules)) {
    list.cut(row.steps.first_step(rules).request);
    rules &= rules - 1;
  }
  if (row.best == removed) return {};
  return outcome_for(row, list.draw(row.shared().noise), reads_total, [&] { return list.total_mass(); });
}

/// For a draw that is all that its operation wants of the row.
struct nothing_more {
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool is_wanted() { return false; }

  template <class Row>
  LLMKIT_DETAIL_INLINE void operator()(const Row& /*row*/, const walk_end& /*end*/, int /*token*/) const {}
};

/// Collective. The first thread knows `token`.
template <class Row, class More>
LLMKIT_DETAIL_INLINE void after_draw(const Row& row, const walk_end& end, int token, step_set stateful,
                                     const More& more) {
  if (more.is_wanted()) more(row, end, token);
  update_state(row, stateful, token);
}

/// Collective. `walk_and_draw` for any chain and row.
struct draw_on_full_path {
  template <class Row, class More>
  LLMKIT_DETAIL_INLINE draw_outcome operator()(Row row, bool reads_total, step_set stateful, More more) const {
    wide_walk opened;
    if constexpr (Row::features::may_lower) {
      if (row.best != removed && has_deferred_maps(row)) opened = opened_with(row, open_lazily(row));
    }
    draw_outcome drawn;
    if constexpr (Row::team_type::warp_size > 1 && Row::features::may_count) {
      const bool only_draws = !more.is_wanted() && stateful == 0 && !row.has_died;
      if (only_draws && row.best != removed && suits_long_list(row)) drawn = draw_from_long_list(row, reads_total);
      if (drawn.token >= 0) return drawn;
    }

    walk_end end{.open_rule = row.steps.rules()};
    LLMKIT_DETAIL_NO_UNROLL
    for (bool may_leave_open = !reads_total;; may_leave_open = false, opened = {}) {
      end = walk(row, walk_goal{.rules = end.open_rule, .reads_total = reads_total, .only_draws = may_leave_open},
                 opened);
      if (end.listed > 0) {
        drawn = draw_from_list(row, end, reads_total);
      } else if (!is_dead(row, end)) {
        const int token = draw(row, end.last_cut, row.shared().noise);
        if (token < 0) continue;
        drawn = outcome_for(row, token, reads_total, [&] { return row.total_mass(); });
      }
      break;
    }
    after_draw(row, end, drawn.token, stateful, more);
    drawn.is_refused = row.is_refused;
    return drawn;
  }
};

/// Collective. Runs the chain, draws with the noise in the row's storage, and updates the stages' states. Before that
/// update, `more(row, end, token)` may read the row. The first warp learns the outcome.
template <class Row, class More = nothing_more>
LLMKIT_DETAIL_INLINE draw_outcome walk_and_draw(Row& row, bool reads_total, More more = {}) {
  // Masks and penalties leave a kernel no registers to spare, so there all other work is one last call, which only the
  // outcome outlives. In other kernels that call would cost top-p a twentieth of its time.
  constexpr bool is_crowded = Row::features::may_overlay || Row::features::may_lower;
  const step_set stateful = row.steps.stateful(row.team);
  const bool tries_fast_path = !is_crowded || (!more.is_wanted() && stateful == 0);
  if (const int size = tries_fast_path ? open_plainly(row) : 0; size > 0) {
    const walk_end end = finish_shortlist(row, opened_with(row, size));
    if (!must_give_way(row, end)) {
      const draw_outcome drawn = draw_from_list(row, end, reads_total);
      if constexpr (!is_crowded) after_draw(row, end, drawn.token, stateful, more);
      return drawn;
    }
  }
  return call_if<is_crowded>(draw_on_full_path{}, row, reads_total, stateful, more);
}

}  // namespace llmkit::detail
