// A stable counting sort of slots by expert. One kernel counts each block's slots; the next, which starts beside it,
// ranks them and then waits for those counts. Few slots take the second alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/slot_table.hpp>
#include <llmkit/engine/grouping_layout.hpp>
#include <llmkit/engine/sweep.hpp>

namespace llmkit {

/// Slot `t k + j` is token `t`'s choice `j`. Each array may be left out, and may hold 32-bit or 64-bit integers.
struct group_outputs {
  /// `experts + 1`: where each expert's run of `slots` starts, and the end of the last.
  detail::id_output offsets = {};
  /// `tokens k`: the slots by expert, ascending within each, and then -1.
  detail::id_output slots = {};
  /// `tokens k`: each slot's position in `slots`, or -1.
  detail::id_output places = {};

  /// `aligned_size`: the same runs, each padded to a multiple of `block`. All padding is `tokens k`.
  detail::id_output aligned_slots = {};
  /// `tokens k`: each slot's position in `aligned_slots`, or -1.
  detail::id_output aligned_places = {};
  /// `aligned_size / block`: each block's expert, and then -1.
  detail::id_output block_experts = {};
  /// One: the length of the padded runs together.
  detail::id_output padded_total = {};

  /// `experts`: the slots that chose each, those past its capacity too.
  detail::id_output counts = {};
  /// One float: how far the largest count exceeds the mean, as a share of the mean. It is 0 if no slot is routed.
  detail::output_array<float> overload = {};
};

namespace detail {

/// The expert of each slot.
struct slot_experts {
  slot_table ids;
  id_view map;
  int experts = 0;

  /// `experts` for a slot that is not routed.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int operator[](int slot) const {
    std::int64_t id = ids.stride == ids.k ? ids(0, slot) : ids(slot / ids.k, slot % ids.k);
    if (map.given()) id = id >= 0 && id < map.size() ? map[static_cast<int>(id)] : -1;
    return id >= 0 && id < experts ? static_cast<int>(id) : experts;
  }
};

struct grouping_job {
  slot_experts expert_of;
  grouping_layout layout;
  std::uint32_t* counts = nullptr;      ///< For each block and expert.
  std::uint32_t* far_tables = nullptr;  ///< If a block's do not fit its own memory.

  template <bool IsNear>
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t* tables(int block, std::byte* memory) const {
    if constexpr (IsNear) {
      return reinterpret_cast<std::uint32_t*>(memory);
    } else {
      return far_tables + static_cast<std::size_t>(block) * layout.table_words();
    }
  }

  /// `warp` is counted through the whole grid.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int first_slot(int warp) const {
    return smaller(warp * layout.slots_per_warp, layout.slots);
  }

  /// Adds to `table` the slots from `begin` to `end`.
  template <class Team>
  LLMKIT_DETAIL_INLINE void count(const Team& team, int begin, int end, std::uint32_t* table) const {
    sweep<2>(
        team, end - begin, [&](int i) { return expert_of[begin + i]; },
        [&](int /*i*/, int expert) {
          if (expert < layout.experts) team.fetch_add(table[expert], 1);
        });
  }
};

template <bool IsNear>
struct count_work {
  static constexpr int max_threads = 1024;

  grouping_job job;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    const int experts = job.layout.experts;
    std::uint32_t* own = job.counts + block * experts;
    std::uint32_t* table = IsNear ? reinterpret_cast<std::uint32_t*>(memory) : own;
    wait_for_previous_kernel();
    let_next_kernel_start();  // no sooner: that one reads the ids before it waits
    for_each_index(team, experts, [&](int expert) { table[expert] = 0; });
    team.sync();
    job.count(team, job.first_slot(block * job.layout.warps), job.first_slot((block + 1) * job.layout.warps), table);
    if constexpr (IsNear) {
      team.sync();
      for_each_index(team, experts, [&](int expert) { own[expert] = table[expert]; });
    }
  }
};

struct placing {
  group_outputs out;
  int block = 1;
  int capacity = 0;
  int aligned_size = 0;
};

/// One block's part in the second kernel. Its members are collective.
template <class Team>
class slot_placer {
 public:
  LLMKIT_DETAIL_INLINE slot_placer(const Team& team, const grouping_job& job, const placing& into, int block,
                                   std::uint32_t* tables)
      : team_(team),
        job_(job),
        into_(into),
        block_(block),
        experts_(job.layout.experts),
        warp_(same_in_warp(team.rank() / Team::warp_size)),
        totals_(tables),
        earlier_(tables + experts_),
        offsets_(tables + 2 * experts_),
        aligned_offsets_(tables + 3 * experts_),
        of_warps_(tables + grouping_layout::block_tables * experts_) {}

  /// Leaves in each warp's table the slots of the block's earlier warps.
  LLMKIT_DETAIL_INLINE void count_own() const {
    const auto warp = team_.warp();
    for_each_index(warp, experts_, [&](int expert) { own_table()[expert] = 0; });
    warp.sync();
    job_.count(warp, begin(), end(), own_table());
    team_.sync();
    for_each_index(team_, experts_, [&](int expert) {
      std::uint32_t sum = 0;
      for (int other = 0; other < job_.layout.warps; ++other) {
        std::uint32_t& counter = of_warps_[other * experts_ + expert];
        const std::uint32_t count = counter;
        counter = sum;
        sum += count;
      }
      totals_[expert] = job_.layout.blocks == 1 ? sum : 0;
      earlier_[expert] = 0;
    });
    team_.sync();
  }

  /// Spare threads share an expert's column, so that all loads are in flight at once.
  LLMKIT_DETAIL_INLINE void add_up_blocks() const {
    constexpr int at_once = 16;
    const int blocks = job_.layout.blocks;
    for_each_index(team_, experts_ * ((blocks + at_once - 1) / at_once), [&](int i) {
      const int expert = i % experts_;
      const int first = i / experts_ * at_once;
      const std::uint32_t* column = job_.counts + first * experts_ + expert;
      std::uint32_t total = 0;
      std::uint32_t earlier = 0;
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < at_once; ++j) {
        const std::uint32_t count = first + j < blocks ? column[j * experts_] : 0;
        total += count;
        earlier += first + j < block_ ? count : 0;
      }
      team_.fetch_add(totals_[expert], total);
      team_.fetch_add(earlier_[expert], earlier);
    });
    team_.sync();
  }

  LLMKIT_DETAIL_INLINE void find_offsets() const {
    const int each = (experts_ + Team::size() - 1) / Team::size();
    const int first = team_.rank() * each;
    const int last = smaller(first + each, experts_);
    // Both lengths of a run in one number, so that one scan serves both layouts.
    const auto lengths_of = [&](int expert) {
      return static_cast<std::uint64_t>(padded(kept(expert))) << 32 | static_cast<std::uint32_t>(kept(expert));
    };
    std::uint64_t own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int expert = first; expert < last; ++expert) own += lengths_of(expert);
    std::uint64_t before = team_.exclusive_sum(own);
    LLMKIT_DETAIL_NO_UNROLL
    for (int expert = first; expert < last; ++expert) {
      offsets_[expert] = static_cast<std::uint32_t>(before);
      aligned_offsets_[expert] = static_cast<std::uint32_t>(before >> 32);
      if (expert + 1 < last) before += lengths_of(expert);
    }
    team_.sync();
  }

  LLMKIT_DETAIL_INLINE void place_own() const {
    const auto warp = team_.warp();
    const group_outputs& out = into_.out;
    const auto expert_bits = static_cast<int>(cuda::std::bit_width(static_cast<unsigned>(experts_)));
    LLMKIT_DETAIL_NO_UNROLL
    for (int slot = begin() + warp.rank(); slot - warp.rank() < end(); slot += Team::warp_size) {
      const int expert = slot < end() ? job_.expert_of[slot] : experts_;
      const std::uint32_t alike = warp.lanes_with_same(static_cast<std::uint32_t>(expert), expert_bits);
      const bool is_routed = expert < experts_;
      const auto with_own = static_cast<std::uint32_t>(cuda::std::popcount(alike << (31 - warp.rank())));
      const std::uint32_t in_block = is_routed ? own_table()[expert] + with_own : 0;
      warp.sync();
      if (is_routed && alike >> warp.rank() == 1) own_table()[expert] = in_block;
      warp.sync();
      if (slot >= end()) continue;

      const int rank = is_routed ? static_cast<int>(earlier_[expert] + in_block - 1) : INT32_MAX;
      const bool stays = rank < into_.capacity;
      const int place = stays ? static_cast<int>(offsets_[expert]) + rank : -1;
      const int aligned_place = stays ? static_cast<int>(aligned_offsets_[expert]) + rank : -1;
      write(out.places, slot, place);
      write(out.aligned_places, slot, aligned_place);
      if (!stays) continue;
      write(out.slots, place, slot);
      write(out.aligned_slots, aligned_place, slot);
      if (out.block_experts.given() && rank % into_.block == 0)
        out.block_experts.write(aligned_place / into_.block, expert);
    }
  }

  /// Writes what belongs to an expert, and what lies past the last. All blocks share this.
  LLMKIT_DETAIL_INLINE void write_rest() const {
    const group_outputs& out = into_.out;
    const auto for_each_from = [&](int first, int last, auto visit) {
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = first + block_ * Team::size() + team_.rank(); i < last; i += job_.layout.blocks * Team::size())
        visit(i);
    };
    const int slots = job_.layout.slots;
    const int total = static_cast<int>(offsets_[experts_ - 1]) + kept(experts_ - 1);
    const int padded_total = static_cast<int>(aligned_offsets_[experts_ - 1]) + padded(kept(experts_ - 1));
    for_each_from(0, experts_, [&](int expert) {
      write(out.offsets, expert, static_cast<int>(offsets_[expert]));
      write(out.counts, expert, static_cast<int>(totals_[expert]));
    });
    for_each_from(0, 1, [&](int /*only*/) {
      write(out.offsets, experts_, total);
      write(out.padded_total, 0, padded_total);
    });
    if (out.slots.given()) for_each_from(total, slots, [&](int i) { out.slots.write(i, -1); });
    if (out.block_experts.given()) {
      for_each_from(padded_total / into_.block, into_.aligned_size / into_.block,
                    [&](int i) { out.block_experts.write(i, -1); });
    }
    if (out.aligned_slots.given()) {
      for_each_from(padded_total, into_.aligned_size, [&](int i) { out.aligned_slots.write(i, slots); });
      pad_runs(padded_total);
    }
    if (out.overload.given() && block_ == job_.layout.blocks - 1) write_overload();
  }

 private:
  LLMKIT_DETAIL_INLINE static void write(const id_output& array, int i, int value) {
    if (array.given()) array.write(i, value);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int grid_warp() const { return block_ * job_.layout.warps + warp_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int begin() const { return job_.first_slot(grid_warp()); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int end() const { return job_.first_slot(grid_warp() + 1); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t* own_table() const { return of_warps_ + warp_ * experts_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int kept(int expert) const {
    return smaller(static_cast<int>(totals_[expert]), into_.capacity);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int padded(int length) const {
    return length == 0 ? 0 : ((length - 1) / into_.block + 1) * into_.block;
  }

  /// A few lanes take each expert.
  LLMKIT_DETAIL_INLINE void pad_runs(int padded_total) const {
    constexpr int lanes = smaller(Team::warp_size, 8);
    const int stride = job_.layout.blocks * Team::size() / lanes;
    LLMKIT_DETAIL_NO_UNROLL
    for (int expert = team_.rank() / lanes * job_.layout.blocks + block_; expert < experts_; expert += stride) {
      const int next = expert + 1 < experts_ ? static_cast<int>(aligned_offsets_[expert + 1]) : padded_total;
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = static_cast<int>(aligned_offsets_[expert]) + kept(expert) + team_.rank() % lanes; i < next;
           i += lanes) {
        into_.out.aligned_slots.write(i, job_.layout.slots);
      }
    }
  }

  LLMKIT_DETAIL_INLINE void write_overload() const {
    std::uint32_t largest = 0;
    int sum = 0;
    for_each_index(team_, experts_, [&](int expert) {
      largest = larger(largest, totals_[expert]);
      sum += static_cast<int>(totals_[expert]);
    });
    largest = team_.max_word(largest);
    sum = team_.total(sum);
    const std::int64_t excess = std::int64_t{largest} * experts_ - sum;
    if (team_.rank() == 0)
      into_.out.overload.write(0, sum == 0 ? 0 : static_cast<float>(excess) / static_cast<float>(sum));
  }

  Team team_;
  const grouping_job& job_;
  const placing& into_;
  int block_;
  int experts_;
  int warp_;

  // For each expert.
  std::uint32_t* totals_;
  std::uint32_t* earlier_;  ///< The slots of the blocks before this one.
  std::uint32_t* offsets_;
  std::uint32_t* aligned_offsets_;
  std::uint32_t* of_warps_;
};

template <bool IsNear>
struct place_work {
  static constexpr int max_threads = 1024;

  grouping_job job;
  placing into;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    const slot_placer<Team> placer(team, job, into, block, job.tables<IsNear>(block, memory));
    const bool is_alone = job.layout.blocks == 1;
    if (is_alone) wait_for_previous_kernel();
    let_next_kernel_start();
    placer.count_own();
    if (!is_alone) {
      wait_for_previous_kernel();
      placer.add_up_blocks();
    }
    placer.find_offsets();
    placer.place_own();
    placer.write_rest();
  }
};

}  // namespace detail
}  // namespace llmkit
