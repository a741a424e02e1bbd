// A stage, bound to one row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <cuda/std/bit>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/stage.hpp>
#include <llmkit/core/type_set.hpp>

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
  enum role : std::uint8_t { maps = 1, reorders = 2, cuts = 4, reads_stats = 8, reads_log_sum = 16 };

  /// The bound stage; or, if that is too large, where it lies in the chain.
  alignas(std::uint64_t) std::byte bound[max_bound_bytes];
  key floor_before;     ///< For a map that reorders: the cuts made in the order that it ends.
  cut_request request;  ///< For a rule that reads no statistic, and so can be asked at once.
  std::uint16_t roles;  ///< None, if the stage is off.
  std::uint16_t kind;   ///< The bound stage's type, as its place among all that the chain may hold.

  template <class Bound>
  LLMKIT_DETAIL_INLINE void hold(const Bound& stage) {
    if constexpr (is_small<Bound>) {
      memcpy(bound, &stage, sizeof stage);
    } else {
      const void* address = &stage;
      memcpy(bound, static_cast<const void*>(&address), sizeof address);
    }
  }

  template <class Bound, class Visitor>
  LLMKIT_DETAIL_INLINE void visit_as(Visitor& visitor) const {
    if constexpr (is_small<Bound>) {
      // A stage need not have a default constructor.
      union uninitialised {
        LLMKIT_DETAIL_INLINE uninitialised() {}  // NOLINT(modernize-use-equals-default): that would be deleted
        Bound stage;
      } copy;
      memcpy(static_cast<void*>(&copy.stage), bound, sizeof(Bound));
      visitor(static_cast<const Bound&>(copy.stage));
    } else {
      const void* address = nullptr;
      memcpy(static_cast<void*>(&address), bound, sizeof address);
      visitor(*static_cast<const Bound*>(address));
    }
  }
};

/// Sorts a chain's types of stage by what the engine has to call them for. Code is compiled for each type, however
/// often and wherever the chain holds it.
template <class Stages>
struct step_kinds;

template <class... Stages>
struct step_kinds<type_set<Stages...>> {
  using all = union_of<type_set<bound_t<Stages>>...>;
  using maps = union_of<set_if<map<bound_t<Stages>>, bound_t<Stages>>...>;
  using reordering_maps = union_of<set_if<reorders<bound_t<Stages>>, bound_t<Stages>>...>;
  using ordered_maps = union_of<set_if<map<bound_t<Stages>> && keeps_order<bound_t<Stages>>, bound_t<Stages>>...>;
  using stats_rules =
      union_of<set_if<rule<bound_t<Stages>> && needs_of<bound_t<Stages>> != stats::none, bound_t<Stages>>...>;

  /// Calls `visitor` with the step's stage, whose type is one of `Candidates`.
  template <class... Candidates, class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(type_set<Candidates...> /*types*/, [[maybe_unused]] const step& held,
                                         [[maybe_unused]] Visitor visitor) {
    [[maybe_unused]] int left = sizeof...(Candidates);
    (void)(((--left == 0 || held.kind == all::template index_of<Candidates>) &&
            (held.visit_as<Candidates>(visitor), true)) ||
           ...);
  }
};

}  // namespace llmkit::detail
