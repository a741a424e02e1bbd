// A chain, bound to one row. The rest of the engine sees only sets of steps, whatever the stages are.
#pragma once

#include <llmkit/engine/chain/bind.hpp>
#include <llmkit/engine/common/sweep.hpp>

namespace llmkit::detail {

/// `Input` is that of the team, whose storage holds the steps.
template <class Features, address_space Input>
class plan {
 public:
  using features = Features;

  /// Collective. Binds the first `size` stages. Each goes to another warp, so that their loads of per-row values
  /// overlap.
  template <class Team, class Chain>
  LLMKIT_DETAIL_INLINE plan(const Team& team, const Chain& chain, int size, const rng& noise, step* steps, int row)
      : steps_(steps), row_(row), size_(size) {
    const int warps = Team::size() / Team::warp_size;
    const int own = team.thread_rank() / Team::warp_size + team.thread_rank() % Team::warp_size * warps;
    for (int position = own; position < size; ++position) {
      guard_divisions_in(typename Features::all{});
      link_traits<Chain>::visit(chain, row, position,
                                [&](const auto& stage) { bind_step<Features>(stage, row, noise, steps[position]); });
      if (Team::warp_size >= max_stages) break;  // there is a thread for every stage
    }
    team.sync();
    read_roles(team);
  }

  /// Collective. Goes back to the chain as it was bound, without the steps that give way.
  template <class Team>
  LLMKIT_DETAIL_INLINE void give_way(const Team& team) {
    team.sync();
    for_each_index(team, size_, [&](int position) { steps_.get()[position].give_way(); });
    team.sync();
    read_roles(team);
  }

  /// Collective over each warp, after the roles of the steps have changed.
  template <class Team>
  LLMKIT_DETAIL_INLINE void read_roles(const Team& team) {
    maps_ = where(team, step::maps);
    rules_ = where(team, step::cuts);
    if constexpr (Features::may_reorder) reordering_ = where(team, step::reorders);
    if constexpr (Features::may_touch) touching_ = where(team, step::touches);
    if constexpr (Features::may_overlay) maps_all_ = where(team, step::maps_all);
  }

  /// Makes it the plan of an empty chain.
  LLMKIT_DETAIL_INLINE void clear() { maps_ = rules_ = reordering_ = touching_ = maps_all_ = 0; }

  /// Collective over each warp. Whether any step of the chain has the role.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_role(const Team& team, step::role role) const {
    return where(team, role) != 0;
  }

  /// Collective over each warp. Whether the chain breaks a rule that the host checks in the chains that it can see.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_invalid([[maybe_unused]] const Team& team) const {
    if constexpr (Features::may_choose) {
      const step_set starts = where(team, step::starts_choice);
      // The difference has the bits from each start up to its end, but for a start within another `choose_by`.
      if (((where(team, step::ends_choice) - starts) & starts) != starts) return true;
    }
    return Features::may_refuse && has_role(team, step::refuses);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int row() const { return row_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set maps() const { return maps_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set rules() const { return rules_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set reordering() const { return Features::may_reorder ? reordering_ : 0; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set touching() const { return Features::may_touch ? touching_ : 0; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set maps_all() const { return Features::may_overlay ? maps_all_ : maps_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set masks() const {
    return Features::may_mask ? maps_ & ~(maps_all() | touching()) : 0;
  }

  /// Collective over each warp. Those of `steps` that have the role.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set with_role(const Team& team, step_set steps, step::role role) const {
    return team.bits_where(
        [&](int position) { return (steps >> position & 1) != 0 && steps_.get()[position].is(role); });
  }

  /// Collective over each warp.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set stateful(const Team& team) const {
    return Features::may_update_state ? with_role(team, rules_, step::updates_state) : 0;
  }

  /// Collective over each warp. Whether one of `steps` needs the whole team, or entries that a shortlist lacks.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool needs_row([[maybe_unused]] const Team& team, step_set steps) const {
    if constexpr (Features::may_choose || Features::may_cut_groups) {
      return with_role(team, steps, step::needs_row) != 0;
    } else {
      return (steps & touching()) != 0;
    }
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool updates_state(step_set position) const {
    return Features::may_update_state && position != 0 && first_step(position).is(step::updates_state);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE step& first_step(step_set steps) const { return steps_.get()[lowest_bit(steps)]; }

  /// For a map that turned out to change nothing.
  LLMKIT_DETAIL_INLINE void skip_map(step_set position) {
    maps_ &= ~position;
    reordering_ &= ~position;
  }

  /// Whether the stage of the first of `steps` has one of these types.
  template <class Types>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool holds(step_set steps) const {
    return first_step(steps).stage.template is_one_of<typename Features::all>(Types{});
  }

  /// Calls `visitor` with the stage of the first of `steps`, whose type is in `Candidates`.
  template <class Candidates, class Visitor>
  LLMKIT_DETAIL_INLINE void visit(step_set steps, Visitor visitor) const {
    guard_divisions_in(Candidates{});
    visit_unguarded<Candidates>(steps, visitor);
  }

  /// Runs `maps`, whose types are in `Candidates`, over clean scores. `id_at(i)` is the id of `scores[i]`. If `Count`
  /// is a multiple of 4, they are quads of adjacent ids.
  template <class Candidates = typename Features::unmasked_maps, int Count, class IdAt>
  LLMKIT_DETAIL_INLINE void map(step_set maps, float (&scores)[Count], IdAt id_at) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (; maps != 0; maps &= maps - 1) {
      // For a tile's part the guard comes before the call of `through_base_maps`, which it would slow from within.
      if constexpr (Count == 1) guard_divisions_in(Candidates{});
      visit_unguarded<Candidates>(maps, [&]<class Stage>(const Stage& stage) {
        const filter_edge filter = filter_rule<Stage> ? first_step(maps).filter : filter_edge{};
        if constexpr (Count % 4 == 0 && requires { stage.map_quads(scores, id_at); }) {
          stage.map_quads(scores, id_at);
        } else {
          transform_in_turns(scores, [&](float score, int i) {
            // A removed entry may lie past the row's end, where a map could not index its own arrays.
            return score != removed ? run_map(stage, filter, score, coord{row_, id_at(i)}) : removed;
          });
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
      visit<typename Features::ordered_maps>(maps, [&]<class Stage>(const Stage& stage) {
        // This is inlined in every pass. Where a long map is one type of many, few chains have it, and it stays a loop.
        if constexpr (is_long_map<Stage> && Features::ordered_maps::size > 2) {
          transform_in_turns(scores, [&](float score, int /*i*/) { return stage(score, coord{row_, 0}); });
        } else {
          LLMKIT_DETAIL_UNROLL
          for (float& score : scores) score = static_cast<float>(stage(score, coord{row_, 0}));
        }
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

  /// Runs maps that keep the order on one score, and cleans the result.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float map_in_order(step_set maps, float score) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (; maps != 0 && score != removed; maps &= maps - 1) {
      visit<typename Features::ordered_maps>(
          maps, [&](const auto& stage) { score = clean(static_cast<float>(stage(score, coord{row_, 0}))); });
    }

    return score;
  }

  /// Calls `visitor(floor, run, last)` for each run of `maps` whose `last` is the next that reorders.
  template <class Visitor>
  LLMKIT_DETAIL_INLINE void for_each_order(step_set maps, Visitor visitor) const {
    LLMKIT_DETAIL_NO_UNROLL
    while (maps != 0) {
      const step_set last = first_of(maps & reordering());
      const step_set run = maps & (last | (last - 1));
      visitor(first_step(last).floor_before, run, last);
      maps &= ~run;
    }
  }

 private:
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE step_set where(const Team& team, step::role role) const {
    return team.bits_where([&](int position) { return position < size_ && steps_.get()[position].is(role); });
  }

  template <class Candidates, class Visitor>
  LLMKIT_DETAIL_INLINE void visit_unguarded(step_set steps, Visitor visitor) const {
    first_step(steps).stage.template visit<typename Features::all>(Candidates{}, visitor);
  }

  storage_ptr<step, Input> steps_;
  int row_;
  int size_;
  step_set maps_ = 0;
  step_set rules_ = 0;
  step_set reordering_ = 0;
  step_set touching_ = 0;
  step_set maps_all_ = 0;
};

}  // namespace llmkit::detail
