// A stable counting sort of slots by expert. One kernel counts each block's slots; the next counts those of its warps,
// and places them. If the slots are few, each block of the second counts them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/expert_grouping.hpp>
#include <llmkit/kernels/sample.hpp>
#include <llmkit/kernels/slot_counts.hpp>

namespace llmkit::detail {

struct placing {
  grouping_outputs out;
  divisor block;
  int capacity = 0;
  int aligned_slot_count = 0;
};

/// One block's part in the second kernel. Its members are collective, and are called in this order.
template <class Team, class Id>
class slot_placer {
 public:
  LLMKIT_DETAIL_INLINE slot_placer(const Team& team, const grouping_job<Id>& job, const placing& into, int block,
                                   std::uint32_t* tables)
      : team_(team),
        job_(job),
        into_(into),
        block_(block),
        experts_(job.layout.experts),
        warp_(same_in_warp(team.thread_rank() / Team::warp_size)),
        begin_(job.first_slot(block * job.layout.warps + warp_)),
        end_(job.first_slot(block * job.layout.warps + warp_ + 1)),
        earlier_(tables),
        others_(tables + experts_),
        offsets_(others_ + experts_),
        aligned_offsets_(offsets_ + experts_),
        of_warps_(aligned_offsets_ + experts_) {}

  LLMKIT_DETAIL_INLINE void clear() const {
    for_each_index(team_, 2 * experts_, [&](int i) { earlier_[i] = 0; });
    for_each_index(team_.warp(), experts_, [&](int expert) { own_table()[expert] = 0; });
    team_.sync();
  }

  /// In place of the first kernel.
  LLMKIT_DETAIL_INLINE void count_all_blocks() const {
    const int own_begin = job_.first_slot(block_ * job_.layout.warps);
    job_.template count<8>(team_, 0, job_.layout.slots, [&](int slot, int expert) -> std::uint32_t& {
      return earlier_[slot < own_begin ? expert : experts_ + expert];
    });
  }

  /// Leaves in each warp's table the slots of the block's earlier warps.
  LLMKIT_DETAIL_INLINE void count_warps() const {
    job_.template count<2>(team_.warp(), begin_, end_,
                           [&](int /*slot*/, int expert) -> std::uint32_t& { return own_table()[expert]; });
    team_.sync();
    for_each_index(team_, experts_, [&](int expert) {
      constexpr int at_once = smaller(Team::warp_size, grouping_layout::least_warps);
      std::uint32_t sum = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < job_.layout.warps; first += at_once) {
        std::uint32_t counts[at_once];
        LLMKIT_DETAIL_UNROLL
        for (int j = 0; j < at_once; ++j) counts[j] = table_of(first + j)[expert];
        LLMKIT_DETAIL_UNROLL
        for (int j = 0; j < at_once; ++j) {
          table_of(first + j)[expert] = sum;
          sum += counts[j];
        }
      }
      if (job_.layout.blocks == 1) others_[expert] = sum;
    });
  }

  /// From the first kernel. Spare threads share an expert's column, so that many loads are in flight at once.
  LLMKIT_DETAIL_INLINE void add_up_blocks() const {
    constexpr int at_once = 8;
    const int quads = job_.layout.blocks >> 2;
    for_each_index(team_, experts_ * ((quads + at_once - 1) / at_once), [&](int i) {
      const int expert = i % job_.layout.by_experts;
      const int first = i / job_.layout.by_experts * at_once;
      std::uint32_t counts[at_once + 1][4];
      const auto load = [&](int quad, std::uint32_t* into) {
        load_vector<address_space::anywhere, false>(&job_.count_of(4 * quad, expert), into);
      };
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < at_once; ++j) load(smaller(first + j, quads - 1), counts[j]);
      load(block_ >> 2, counts[at_once]);

      std::uint32_t total = 0;
      std::uint32_t earlier = 0;
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < at_once; ++j) {
        total += first + j < quads ? counts[j][0] + counts[j][1] + counts[j][2] + counts[j][3] : 0;
        earlier = first + j < block_ >> 2 ? total : earlier;
      }
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < 3; ++j) earlier += first == 0 && j < (block_ & 3) ? counts[at_once][j] : 0;
      team_.fetch_add(earlier_[expert], earlier);
      team_.fetch_add(others_[expert], total - earlier);
    });
    team_.sync();
  }

  LLMKIT_DETAIL_INLINE void find_offsets() const {
    const int each = job_.layout.experts_per_thread;
    const int first = team_.thread_rank() * each;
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
    const auto expert_bits = static_cast<int>(cuda::std::bit_width(static_cast<unsigned>(experts_)));
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = begin_; first < end_; first += Team::warp_size) {
      const int slot = first + warp.thread_rank();
      int read[1];
      job_.expert_of.read([&](int /*only*/) { return smaller(slot, end_ - 1); }, read);
      const int expert = slot < end_ ? read[0] : experts_;
      const std::uint32_t alike = warp.lanes_with_same(static_cast<std::uint32_t>(expert), expert_bits);
      const bool is_routed = expert < experts_;
      const auto with_own = static_cast<std::uint32_t>(cuda::std::popcount(alike << (31 - warp.thread_rank())));
      const std::uint32_t in_block = is_routed ? own_table()[expert] + with_own : 0;
      warp.sync();
      if (is_routed && alike >> warp.thread_rank() == 1) own_table()[expert] = in_block;
      warp.sync();
      if (slot < end_) place(slot, expert, is_routed ? static_cast<int>(earlier_[expert] + in_block - 1) : INT32_MAX);
    }
  }

  /// Writes what belongs to an expert, and what lies past the last. All blocks share this.
  LLMKIT_DETAIL_INLINE void write_rest() const {
    const grouping_outputs& out = into_.out;
    const auto for_each_from = [&](int first, int last, auto visit) {
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = first + block_ * Team::size() + team_.thread_rank(); i < last;
           i += job_.layout.blocks * Team::size())
        visit(i);
    };
    const int slots = job_.layout.slots;
    const int total = static_cast<int>(offsets_[experts_ - 1]) + kept(experts_ - 1);
    const int padded_total = static_cast<int>(aligned_offsets_[experts_ - 1]) + padded(kept(experts_ - 1));
    for_each_from(0, experts_, [&](int expert) {
      write(out.offsets, expert, static_cast<int>(offsets_[expert]));
      write(out.counts, expert, total_of(expert));
    });
    for_each_from(0, 1, [&](int /*only*/) {
      write(out.offsets, experts_, total);
      write(out.padded_total, 0, padded_total);
    });
    if (out.slots.given()) for_each_from(total, slots, [&](int i) { out.slots.write(i, -1); });
    if (out.block_experts.given()) {
      for_each_from(padded_total / into_.block, into_.aligned_slot_count / into_.block,
                    [&](int i) { out.block_experts.write(i, -1); });
    }
    if (out.aligned_slots.given()) {
      for_each_from(padded_total, into_.aligned_slot_count, [&](int i) { out.aligned_slots.write(i, slots); });
      pad_runs(padded_total);
    }
    if (out.overload.given() && block_ == job_.layout.blocks - 1) write_overload();
  }

 private:
  LLMKIT_DETAIL_INLINE static void write(const id_output& array, int i, int value) {
    if (array.given()) array.write(i, value);
  }

  /// `rank` is the slot's among its expert's.
  LLMKIT_DETAIL_INLINE void place(int slot, int expert, int rank) const {
    const grouping_outputs& out = into_.out;
    const bool stays = rank < into_.capacity;
    const int position = stays ? static_cast<int>(offsets_[expert]) + rank : -1;
    const int aligned_position = stays ? static_cast<int>(aligned_offsets_[expert]) + rank : -1;
    write(out.places, slot, position);
    write(out.aligned_places, slot, aligned_position);
    if (!stays) return;
    write(out.slots, position, slot);
    write(out.aligned_slots, aligned_position, slot);
    if (rank % into_.block == 0) write(out.block_experts, aligned_position / into_.block, expert);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int total_of(int expert) const {
    return static_cast<int>(earlier_[expert] + others_[expert]);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t* table_of(int warp) const {
    const int start = warp * experts_;
    return of_warps_ + start;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t* own_table() const { return table_of(warp_); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int kept(int expert) const { return smaller(total_of(expert), into_.capacity); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int padded(int length) const {
    return length == 0 ? 0 : ((length - 1) / into_.block + 1) * into_.block.value();
  }

  /// A few lanes take each expert.
  LLMKIT_DETAIL_INLINE void pad_runs(int padded_total) const {
    constexpr int lanes = smaller(Team::warp_size, 8);
    const int stride = job_.layout.blocks * Team::size() / lanes;
    LLMKIT_DETAIL_NO_UNROLL
    for (int expert = team_.thread_rank() / lanes * job_.layout.blocks + block_; expert < experts_; expert += stride) {
      const int next = expert + 1 < experts_ ? static_cast<int>(aligned_offsets_[expert + 1]) : padded_total;
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = static_cast<int>(aligned_offsets_[expert]) + kept(expert) + team_.thread_rank() % lanes; i < next;
           i += lanes) {
        into_.out.aligned_slots.write(i, job_.layout.slots);
      }
    }
  }

  LLMKIT_DETAIL_INLINE void write_overload() const {
    std::uint32_t largest = 0;
    int sum = 0;
    for_each_index(team_, experts_, [&](int expert) {
      largest = larger(largest, static_cast<std::uint32_t>(total_of(expert)));
      sum += total_of(expert);
    });
    largest = team_.max_word(largest);
    sum = team_.total(sum);
    const std::int64_t excess = std::int64_t{largest} * experts_ - sum;
    if (team_.thread_rank() == 0)
      into_.out.overload.write(0, sum == 0 ? 0 : static_cast<float>(excess) / static_cast<float>(sum));
  }

  Team team_;
  const grouping_job<Id>& job_;
  const placing& into_;
  int block_;
  int experts_;
  int warp_;
  int begin_;  ///< Of this warp's slots.
  int end_;

  // For each expert.
  std::uint32_t* earlier_;  ///< The slots of the blocks before this one.
  std::uint32_t* others_;   ///< Those of this block and the later ones.
  std::uint32_t* offsets_;
  std::uint32_t* aligned_offsets_;
  std::uint32_t* of_warps_;
};

/// `InShared` says that the tables fit the block's own memory.
template <class Id, bool InShared>
struct place_work {
  static constexpr int max_threads = 32 * grouping_layout::max_warps;
  static constexpr int least_blocks = 1;  ///< So that ptxas spends registers on loads in flight.

  grouping_job<Id> job;
  placing into;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    std::uint32_t* tables = InShared ? reinterpret_cast<std::uint32_t*>(memory)
                                     : job.global_tables + static_cast<std::size_t>(block) * job.layout.table_words();
    const slot_placer<Team, Id> placer(team, job, into, block, tables);
    const bool is_alone = !job.layout.counts_first;
    if constexpr (!InShared) wait_for_previous_kernel();
    placer.clear();
    if constexpr (InShared) wait_for_previous_kernel();
    if (is_alone && job.layout.blocks > 1) placer.count_all_blocks();
    placer.count_warps();
    if (!is_alone) {
      placer.add_up_blocks();
    } else if (job.layout.blocks == 1) {
      team.sync();
    }
    placer.find_offsets();
    placer.place_own();
    placer.write_rest();
  }
};

}  // namespace llmkit::detail
