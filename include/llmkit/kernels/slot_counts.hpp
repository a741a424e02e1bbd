// Counts the slots of each expert, for grouping.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/list.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/kernels/grouping_layout.hpp>
#include <llmkit/team/intrinsics.hpp>
#include <type_traits>

namespace llmkit::detail {

/// The expert of each slot.
template <class Id>
struct slot_experts {
  using stored [[gnu::may_alias]] = Id;  // the caller's may be another integer of this size

  const stored* ids = nullptr;
  std::int64_t gap = 0;  ///< Between the rows of `ids`.
  divisor k;
  id_view map;
  int experts = 0;

  /// The experts of `Count` slots, with all loads in flight at once. A slot that is not routed has `experts`.
  template <int Count, class SlotAt>
  LLMKIT_DETAIL_INLINE void read(SlotAt slot_at, int (&into)[Count]) const {
    const auto for_each = [](auto visit) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Count; ++i) visit(i);
    };
    Id loaded[Count];
    if (gap == 0) {
      for_each([&](int i) { loaded[i] = ids[slot_at(i)]; });
    } else {
      for_each([&](int i) { loaded[i] = ids[slot_at(i) + slot_at(i) / k * gap]; });
    }
    if (map.given()) {
      for_each([&](int i) {
        const int global = up_to(loaded[i], map.size());
        into[i] = global < map.size() ? up_to(map[global], experts) : experts;
      });
    } else {
      for_each([&](int i) { into[i] = up_to(loaded[i], experts); });
    }
  }

 private:
  /// `end` for any id outside the range, negative ones too.
  template <class Any>
  LLMKIT_DETAIL_INLINE static int up_to(Any id, int end) {
    using plain = std::make_unsigned_t<Any>;
    return static_cast<int>(smaller(static_cast<plain>(id), static_cast<plain>(end)));
  }
};

template <class Id>
struct grouping_job {
  slot_experts<Id> expert_of;
  grouping_layout layout;
  std::uint32_t* counts = nullptr;         ///< For each block and expert; see `count_of`.
  std::uint32_t* global_tables = nullptr;  ///< If a block's do not fit its own memory.

  /// An expert's counts for four blocks lie together, so that one load fetches them.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t& count_of(int block, int expert) const {
    const auto own = static_cast<unsigned>(block);
    return counts[(own / 4 * static_cast<unsigned>(layout.experts) + static_cast<unsigned>(expert)) * 4 + own % 4];
  }

  /// `warp` is counted through the whole grid.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int first_slot(int warp) const {
    return smaller(warp * layout.slots_per_warp, layout.slots);
  }

  /// Adds 1 to `counter_for(slot, expert)` for the routed slots from `begin` to `end`, `AtOnce` for each thread at a
  /// time.
  template <int AtOnce, class Team, class CounterFor>
  LLMKIT_DETAIL_INLINE void count(const Team& team, int begin, int end, CounterFor counter_for) const {
    for_each_batch<AtOnce>(team, end - begin, [&]<class Batch>(Batch batch) {
      int experts[Batch::size];
      expert_of.read([&](int j) { return begin + batch[j]; }, experts);
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        if (batch.has(j) & (experts[j] < layout.experts)) team.fetch_add(counter_for(begin + batch[j], experts[j]), 1);
      }
    });
  }
};

/// The first of two kernels. `InShared` says that a table fits the block's own memory.
template <class Id, bool InShared>
struct count_work {
  static constexpr int max_threads = 32 * grouping_layout::max_warps;

  grouping_job<Id> job;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    const int experts = job.layout.experts;
    const auto counter_for = [&](int /*slot*/, int expert) -> std::uint32_t& {
      return InShared ? reinterpret_cast<std::uint32_t*>(memory)[expert] : job.count_of(block, expert);
    };
    const int begin = job.first_slot(block * job.layout.warps);
    const int end = job.first_slot((block + 1) * job.layout.warps);
    if constexpr (!InShared) wait_for_previous_kernel();
    for_each_index(team, experts, [&](int expert) { counter_for(begin, expert) = 0; });
    team.sync();
    if constexpr (InShared) wait_for_previous_kernel();
    let_next_kernel_start();
    job.template count<2>(team, begin, end, counter_for);
    if constexpr (InShared) {
      team.sync();
      for_each_index(team, experts, [&](int expert) { job.count_of(block, expert) = counter_for(begin, expert); });
    }
  }
};

}  // namespace llmkit::detail
