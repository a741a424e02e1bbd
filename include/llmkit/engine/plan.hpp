// A chain, bound to one row. The rest of the engine sees only steps and sets of them, whatever the stages are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <cuda/std/bit>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/team/intrinsics.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Bit `i` stands for the stage at position `i`.
using step_set = std::uint32_t;

LLMKIT_DETAIL_INLINE step_set first_of(step_set steps) { return steps & (0 - steps); }

/// The positions before the first of `steps`; all of them if it is empty.
LLMKIT_DETAIL_INLINE step_set before_first(step_set steps) { return first_of(steps) - 1; }

/// The positions up to and including the last of `steps`; none if it is empty.
LLMKIT_DETAIL_INLINE step_set through_last(step_set steps) {
  return steps == 0 ? 0 : ~step_set{0} >> cuda::std::countl_zero(steps);
}

struct step {
  enum role : std::uint32_t { maps = 1, reorders = 2, cuts = 4, reads_stats = 8, reads_log_sum = 16 };

  alignas(std::uint64_t) std::byte bound[max_bound_bytes];  ///< What the stage's `bind` returned.
  key floor_before;     ///< For a map that reorders: the cuts made in the order that it ends.
  cut_request request;  ///< For a rule that reads no statistic, and so can be asked at once.
  std::uint32_t roles;  ///< None, if the stage is off.
};

template <class Stage>
using stage_reorders = std::bool_constant<reorders<bound_t<Stage>>>;

template <class Stage>
using stage_reads_stats = std::bool_constant<rule<bound_t<Stage>> && needs_of<bound_t<Stage>> != stats::none>;

template <class Chain>
class plan {
  using traits = link_traits<Chain>;

 public:
  static constexpr bool may_reorder = traits::template may_hold<stage_reorders>;
  static constexpr bool may_read_stats = traits::template may_hold<stage_reads_stats>;

  /// Collective. Each stage goes to another warp, so that their loads of per-row values overlap.
  template <class Team>
  LLMKIT_DETAIL_INLINE plan(const Team& team, const Chain& chain, step* steps, int row)
      : chain_(&chain), steps_(steps), row_(row) {
    constexpr int warps = Team::size / Team::warp_size;
    const int size = traits::size(chain);
    const int own = team.rank() / Team::warp_size + team.rank() % Team::warp_size * warps;
    for (int position = own; position < size; position += Team::size) {
      traits::visit(chain, position, [&](const auto& stage) { bind(stage, steps[position]); });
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

  [[nodiscard]] LLMKIT_DETAIL_INLINE step& first_step(step_set steps) const {
    return in_shared(steps_)[lowest_bit(steps)];
  }

  /// Whether the first of `rules` is known to need the row's total mass.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool needs_mass(step_set rules) const {
    const step& first = first_step(rules);
    return (first.roles & step::reads_log_sum) != 0 || first.request.kind == cut_kind::mass;
  }

  /// What the first of `rules` asks for. `total()` is called only if the rule reads the row's sum.
  template <class Total>
  [[nodiscard]] LLMKIT_DETAIL_INLINE cut_request request(step_set rules, float best, Total log_total) const {
    const step& first = first_step(rules);
    cut_request asked = first.request;
    if constexpr (may_read_stats) {
      if ((first.roles & step::reads_stats) == 0) return asked;
      row_stats row{.index = row_, .max = best};
      if ((first.roles & step::reads_log_sum) != 0) row.log_sum = best + log_total();
      with_bound(lowest_bit(rules), [&]<class Bound>([[maybe_unused]] const Bound& bound) {
        if constexpr (rule<Bound>) asked = static_cast<cut_request>(bound.cut(row));
      });
    }
    return asked;
  }

  /// Runs `maps` over clean scores. `id_at(i)` is the id of `scores[i]`.
  template <int Count, class IdAt>
  LLMKIT_DETAIL_INLINE void map(step_set maps, float (&scores)[Count], IdAt id_at) const {
    run<true>(maps, scores, id_at);
  }

  /// The same for maps that keep the order. They cannot depend on an id, so they also apply to bounds on scores.
  template <int Count>
  LLMKIT_DETAIL_INLINE void map_in_order(step_set maps, float (&scores)[Count]) const {
    run<false>(maps, scores, [](int /*i*/) { return 0; });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float map_in_order(step_set maps, float score) const {
    float scores[] = {score};
    map_in_order(maps, scores);
    return scores[0];
  }

 private:
  template <class Stage>
  LLMKIT_DETAIL_INLINE void bind(const Stage& stage, step& into) const {
    if constexpr (binds<Stage>) {
      const auto bound = stage.bind(row_);
      memcpy(into.bound, &bound, sizeof bound);
      describe(bound, into);
    } else {
      describe(stage, into);
    }
  }

  template <class Bound>
  LLMKIT_DETAIL_INLINE void describe([[maybe_unused]] const Bound& bound, step& into) const {
    std::uint32_t roles = 0;
    cut_request request;
    bool on = true;
    if constexpr (may_be_off<Bound>) on = !bound.off(row_);
    if (on) {
      if constexpr (detail::map<Bound>) roles |= step::maps;
      if constexpr (reorders<Bound>) roles |= step::reorders;
      if constexpr (rule<Bound> && needs_of<Bound> == stats::none) {
        request = static_cast<cut_request>(bound.cut(row_stats{.index = row_}));
        if (request.kind != cut_kind::all) roles |= step::cuts;
      } else if constexpr (rule<Bound>) {
        roles |= step::cuts | step::reads_stats;
        if constexpr (needs_log_sum<Bound>) roles |= step::reads_log_sum;
      }
    }
    if constexpr (may_reorder) into.floor_before = lowest_live_key;
    into.request = request;
    into.roles = roles;
  }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE void with_bound(int position, Visitor visitor) const {
    traits::visit(*chain_, position, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
      if constexpr (binds<Stage>) {
        struct image {
          alignas(bound_t<Stage>) std::byte bytes[sizeof(bound_t<Stage>)];
        } copy{};
        memcpy(&copy, in_shared(steps_)[position].bound, sizeof copy);
        visitor(*reinterpret_cast<const bound_t<Stage>*>(&copy));
      } else {
        visitor(stage);
      }
    });
  }

  template <bool MayReorder, int Count, class IdAt>
  LLMKIT_DETAIL_INLINE void run(step_set maps, float (&scores)[Count], IdAt id_at) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (; maps != 0; maps &= maps - 1) {
      with_bound(lowest_bit(maps), [&]<class Bound>([[maybe_unused]] const Bound& bound) {
        if constexpr (detail::map<Bound> && keeps_order<Bound>) {
          LLMKIT_DETAIL_UNROLL
          for (int i = 0; i < Count; ++i) {
            scores[i] = clean_unless_removed(scores[i], static_cast<float>(bound(scores[i], coord{row_, 0})));
          }
        } else if constexpr (detail::map<Bound> && MayReorder) {
          LLMKIT_DETAIL_UNROLL
          for (int i = 0; i < Count; ++i) {
            // A removed entry may lie past the row's end, where the map could not index its own arrays.
            if (scores[i] != removed) scores[i] = clean(static_cast<float>(bound(scores[i], coord{row_, id_at(i)})));
          }
        }
      });
    }
  }

  LLMKIT_DETAIL_INLINE static float clean_unless_removed(float before, float after) {
#if defined(__CUDA_ARCH__)
    return before == removed ? removed : clean(after);
#else
    // A select would move the map behind a branch, and keep the loop from being vectorised.
    return clean(after + (before == removed ? removed : -0.0f));
#endif
  }

  const Chain* chain_;
  step* steps_;
  int row_;
  step_set maps_ = 0;
  step_set rules_ = 0;
  step_set reordering_ = 0;
};

}  // namespace llmkit::detail
