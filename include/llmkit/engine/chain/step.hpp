// A stage, bound to one row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/stage.hpp>
#include <llmkit/core/type_set.hpp>
#include <llmkit/team/workarounds.hpp>
#include <new>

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

/// `steps` is not empty.
LLMKIT_DETAIL_INLINE step_set last_of(step_set steps) { return through_last(steps) / 2 + 1; }

/// A stage or a source whose quotients and their operands are never subnormal or huge. Ours in the common paths say so.
template <class T>
concept divides_plainly = T::divides_plainly;

/// Comes before their code, which some lanes may run while others wait.
template <class... Types>
LLMKIT_DETAIL_INLINE void guard_divisions_in(type_set<Types...> /*types*/) {
  if constexpr (!(divides_plainly<Types> && ...)) distrust_convergence();
}

/// A value of one of a known set of types; or, if that is too large, where it lies in the chain.
template <std::size_t Bytes>
class held_value {
 public:
  /// `All` numbers the types.
  template <class All, class T>
  LLMKIT_DETAIL_INLINE void hold(const T& value) {
    kind_ = All::template index_of<T>;
    if constexpr (fits<T, Bytes>) {
      ::new (static_cast<void*>(bytes_)) T(value);
    } else {
      ::new (static_cast<void*>(bytes_)) const T*(&value);
    }
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int kind() const { return kind_; }

  template <class All, class... Types>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_one_of(type_set<Types...> /*types*/) const {
    return ((kind_ == All::template index_of<Types>) || ...);
  }

  /// Calls `visitor` with the value, whose type is one of `Candidates`.
  template <class All, class... Candidates, class Visitor>
  LLMKIT_DETAIL_INLINE void visit(type_set<Candidates...> /*types*/, [[maybe_unused]] Visitor visitor) const {
    [[maybe_unused]] int left = sizeof...(Candidates);
    (void)(((--left == 0 || kind_ == All::template index_of<Candidates>) && (visit_as<Candidates>(visitor), true)) ||
           ...);
  }

  template <class T, class Visitor>
  LLMKIT_DETAIL_INLINE void visit_as(Visitor&& visitor) const {
    if constexpr (fits<T, Bytes>) {
      const T copy = stored<T>();
      visitor(copy);
    } else {
      visitor(*stored<const T*>());
    }
  }

 private:
  // Not by `memcpy`, which nvcc carries out a byte at a time.
  template <class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE const T& stored() const {
    return *reinterpret_cast<const T*>(bytes_);
  }

  alignas(std::uint64_t) std::byte bytes_[Bytes];
  int kind_;
};

/// Where a cut that is no prefix ends. From then on its stage is a map that only removes.
struct filter_edge {
  key edge = 0;
  float best = 0;   ///< Of the row before the cut.
  float depth = 0;  ///< As the cut gave it.
};

/// The row between a stage's cut and its map, for `after_draw`.
struct row_scale {
  float best = 0;
  float max_logprob = 0;
};

struct step {
  enum role : std::uint16_t {
    maps = 1,          ///< It changes or removes entries one by one, in any of the four ways below.
    reorders = 2,      ///< Without `keeps_order`.
    maps_all = 4,      ///< Every entry goes through its call.
    touches = 8,       ///< The ids that it mentions go through its call with a tally.
    masks = 16,        ///< By a bitmask.
    cuts = 32,         ///< The walk stops here.
    reads_stats = 64,  ///< It cannot be asked for its cut before the walk is here.
    updates_state = 128,
    rearranges = 256,  ///< It reorders, and not by removing alone.
    starts_choice = 512,
    ends_choice = 1024,
    groups = 2048,
    gives_way = 4096,     ///< A row that dies is run again without it.
    refuses = 8192,       ///< It lacks an argument.
    is_replaced = 16384,  ///< The walk puts another stage in its place.
    lowers = 32768,       ///< It reorders, but raises no score of this row.

    /// A shortlist cannot run these.
    needs_row = touches | starts_choice | ends_choice | groups,
    defeats_long_list = needs_row | reorders | reads_stats | updates_state,
    /// A mask may leave too few entries for a cluster's histogram, and the others need the row after its draw.
    defeats_cluster = masks | updates_state | gives_way,
  };

  held_value<max_bound_bytes> stage;
  union {
    held_value<max_source_bytes> source;  ///< What its `touches` or its `span` returned.
    held_value<max_bound_bytes> chooser;  ///< A copy of a stage that `is_replaced`, which touches no ids.
  };
  key floor_before;  ///< For a map that reorders: the cuts made in the order that it ends.
  filter_edge filter;
  row_scale scale;
  cut_request request;        ///< Unless it `reads_stats`.
  std::uint16_t roles;        ///< None, if the stage is off.
  std::uint16_t bound_roles;  ///< `roles` before the walk changed them.
  std::uint16_t needs;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is(role wanted) const { return (roles & wanted) != 0; }

  /// Undoes what the walk did to the step, and turns it off if it gives way.
  LLMKIT_DETAIL_INLINE void give_way() {
    roles = (bound_roles & gives_way) != 0 ? std::uint16_t{0} : bound_roles;
    if (is(is_replaced)) stage = chooser;
    if (is(reads_stats)) request = {};
    floor_before = lowest_live_key;
  }

  /// Does to one entry what an edge of `choose_by` does. Other steps do nothing.
  LLMKIT_DETAIL_INLINE void swap_aside(float& score, float& aside) const {
    const float before = score;
    if (is(ends_choice) && score != removed) score = aside;
    if (is(starts_choice) || is(ends_choice)) aside = before;
  }
};

}  // namespace llmkit::detail
