// A chain, bound to one row. The rest of the engine sees only sets of steps, whatever the stages are.
#pragma once

#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/engine/step.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

template <class Kinds>
class plan {
 public:
  static constexpr bool may_reorder = Kinds::reordering_maps::size > 0;

  /// Collective. Each stage goes to another warp, so that their loads of per-row values overlap.
  template <class Team, class Chain>
  LLMKIT_DETAIL_INLINE plan(const Team& team, const Chain& chain, step* steps, int row) : steps_(steps), row_(row) {
    const int size = link_traits<Chain>::size(chain);
    const int warps = Team::size() / Team::warp_size;
    const int own = team.rank() / Team::warp_size + team.rank() % Team::warp_size * warps;
    for (int position = own; position < size; ++position) {
      link_traits<Chain>::visit(chain, position, [&](const auto& stage) { bind(stage, steps[position]); });
      if (Team::warp_size >= max_stages) break;  // there is a thread for every stage
    }
    team.sync();
    const auto with_role = [&](step::role role) {
      return team.bits_where([&](int position) { return position < size && (steps[position].roles & role) != 0; });
    };
    maps_ = with_role(step::maps);
    rules_ = with_role(step::cuts);
    if constexpr (may_reorder) reordering_ = with_role(step::reorders);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int row() const { return row_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set maps() const { return maps_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set rules() const { return rules_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set reordering() const { return may_reorder ? reordering_ : 0; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE step& first_step(step_set steps) const { return steps_[lowest_bit(steps)]; }

  /// Whether the first of `rules` is known to need the row's total mass.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool needs_mass(step_set rules) const {
    const step& first = first_step(rules);
    return (first.roles & step::reads_log_sum) != 0 || first.request.kind == cut_kind::mass;
  }

  /// What the first of `rules` asks for. `log_total()` is called only if the rule reads the row's sum.
  template <class LogTotal>
  [[nodiscard]] LLMKIT_DETAIL_INLINE cut_request request(step_set rules, [[maybe_unused]] float best,
                                                         [[maybe_unused]] LogTotal log_total) const {
    const step& first = first_step(rules);
    cut_request asked = first.request;
    if constexpr (Kinds::stats_rules::size > 0) {
      if ((first.roles & step::reads_stats) == 0) return asked;
      row_stats row{.index = row_, .max = best};
      if ((first.roles & step::reads_log_sum) != 0) row.log_sum = best + log_total();
      Kinds::visit(typename Kinds::stats_rules{}, first,
                   [&](const auto& stage) { asked = cut_access::unwrap(stage.cut(row)); });
    }
    return asked;
  }

  /// Runs `maps` over clean scores. `id_at(i)` is the id of `scores[i]`.
  template <int Count, class IdAt>
  LLMKIT_DETAIL_INLINE void map(step_set maps, float (&scores)[Count], IdAt id_at) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (; maps != 0; maps &= maps - 1) {
      Kinds::visit(typename Kinds::maps{}, first_step(maps), [&](const auto& stage) {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < Count; ++i) {
          // A removed entry may lie past the row's end, where a map could not index its own arrays.
          if (scores[i] != removed) scores[i] = clean(static_cast<float>(stage(scores[i], coord{row_, id_at(i)})));
        }
      });
    }
  }

  /// Runs maps that keep the order. They cannot depend on an id, so they also apply to bounds on scores.
  ///
  /// Cleaning costs more than most maps do, so the last map's results are left as they come: they may be NaN or +inf.
  /// The scores that are not `in` mean nothing, before and after.
  template <int Count, class Subset>
  LLMKIT_DETAIL_INLINE void map_in_order(step_set maps, float (&scores)[Count], Subset& in) const {
    LLMKIT_DETAIL_NO_UNROLL
    while (maps != 0) {
      Kinds::visit(typename Kinds::ordered_maps{}, first_step(maps), [&](const auto& stage) {
        LLMKIT_DETAIL_UNROLL
        for (float& score : scores) score = static_cast<float>(stage(score, coord{row_, 0}));
      });
      maps &= maps - 1;
      if (maps == 0) [[likely]] {
        break;
      }
      LLMKIT_DETAIL_UNROLL
      for (float& score : scores) score = clean(score);
      in.keep_where([&](int i) { return scores[i] != removed; });
    }
  }

  /// The same for one score, with a clean result.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float map_in_order(step_set maps, float score) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (; maps != 0 && score != removed; maps &= maps - 1) {
      Kinds::visit(typename Kinds::ordered_maps{}, first_step(maps),
                   [&](const auto& stage) { score = clean(static_cast<float>(stage(score, coord{row_, 0}))); });
    }
    return score;
  }

 private:
  template <class Stage>
  LLMKIT_DETAIL_INLINE void bind(const Stage& stage, step& into) const {
    if constexpr (binds<Stage>) {
      describe(stage.bind(row_), into);
    } else {
      describe(stage, into);
    }
  }

  template <class Bound>
  LLMKIT_DETAIL_INLINE void describe([[maybe_unused]] const Bound& bound, step& into) const {
    unsigned roles = 0;
    cut_request request;
    bool on = true;
    if constexpr (may_be_off<Bound>) on = !bound.off(row_);
    if (on) {
      if constexpr (detail::map<Bound>) roles |= step::maps;
      if constexpr (reorders<Bound>) roles |= step::reorders;
      if constexpr (Kinds::stats_rules::template contains<Bound>) {
        roles |= step::cuts | step::reads_stats;
        if constexpr (needs_log_sum<Bound>) roles |= step::reads_log_sum;
      } else if constexpr (rule<Bound>) {
        request = cut_access::unwrap(bound.cut(row_stats{.index = row_}));
        if (request.kind != cut_kind::all) roles |= step::cuts;
      }
    }
    if constexpr (detail::map<Bound> || Kinds::stats_rules::template contains<Bound>) into.hold(bound);
    if constexpr (reorders<Bound>) into.floor_before = lowest_live_key;
    into.request = request;
    into.roles = static_cast<std::uint16_t>(roles);
    into.kind = Kinds::all::template index_of<Bound>;
  }

  step* steps_;
  int row_;
  step_set maps_ = 0;
  step_set rules_ = 0;
  step_set reordering_ = 0;
};

template <class Chain>
using plan_for = plan<step_kinds<typename link_traits<Chain>::stages>>;

}  // namespace llmkit::detail
