// A histogram of counts that the blocks of a cluster fill together.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/histogram.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// Each block counts in its own memory. To find a crossing, the blocks add up 32 groups of bins, and then the 32 bins
/// of one group, so that each reads few of the others' words. It has the members of `histogram` that a radix select
/// calls.
class cluster_histogram {
  static constexpr int groups = 32;

 public:
  using weight = int;
  using crossing = bin_crossing<int>;
  static constexpr int size = groups * groups;
  static constexpr bool has_halves = false;

  /// Every thread calls it. No block may still be reading this one's.
  template <class Cluster>
  LLMKIT_DETAIL_INLINE void clear(const Cluster& cluster) {
    for_each_index(cluster.block(), size / 4, [&](int i) { reinterpret_cast<quad*>(counts_)[i] = {}; });
    if (const int i = cluster.block().thread_rank(); i < groups) sums_[0][i] = sums_[1][i] = counts_[size + i] = 0;
  }

  template <class Cluster>
  LLMKIT_DETAIL_INLINE void count_if(const Cluster& cluster, bool counts, int bin) {
    cluster.block().fetch_add(counts_[counts ? bin : size], 1);
  }

  /// `bins.of(score)` may be the spare bin.
  template <class Cluster, class Bins, int Count>
  LLMKIT_DETAIL_INLINE void count_all(const Cluster& cluster, const Bins& bins, const float (&scores)[Count]) {
    LLMKIT_DETAIL_UNROLL
    for (const float score : scores) count_if(cluster, true, bins.of(score));
  }

  /// Collective. Every thread learns the crossing. It starts with a sync; other blocks may read on after its end.
  template <class Cluster>
  LLMKIT_DETAIL_INLINE crossing crossing_of(const Cluster& cluster, int target) {
    const auto& block = cluster.block();
    block.sync();
    for_each_index(block, size / 4, [&](int i) {
      const quad own = reinterpret_cast<const quad*>(counts_)[i];
      const auto add = [](std::uint32_t a, std::uint32_t b) { return a + b; };
      const std::uint32_t sum = block.template reduce_lanes<groups / 4>(own.a + own.b + own.c + own.d, add);
      if (i % (groups / 4) == 0) of_group_[i / (groups / 4)] = sum;
    });
    cluster.sync();
    const crossing group = crossing_among(cluster, of_group_, sums_[0], target);
    if (group.bin < 0) return group;
    const int first = group.bin * groups;
    const crossing bin = crossing_among(cluster, &counts_[first], sums_[1], target - group.before);
    return {first + bin.bin, group.before + bin.before, bin.inside};
  }

 private:
  struct [[gnu::may_alias]] alignas(16) quad {
    std::uint32_t a, b, c, d;
  };

  /// Collective over the block. The crossing among 32 counts, each added up over the blocks into `sums`.
  template <class Cluster>
  LLMKIT_DETAIL_INLINE static crossing crossing_among(const Cluster& cluster, const std::uint32_t* counts,
                                                      std::uint32_t* sums, int target) {
    const auto& block = cluster.block();
    const auto warp = block.warp();
    const int lane = warp.thread_rank();
    if (cluster.blocks() > 1) {
      for_each_index(block, cluster.blocks() * groups,
                     [&](int i) { block.fetch_add(sums[lane], cluster.of_block(counts[lane], i / groups)); });
      block.sync();
      counts = sums;
    }
    const auto inside = static_cast<int>(counts[lane]);
    const int before = warp.exclusive_sum(inside);
    const std::uint32_t reached = warp.lanes_where(before + inside >= target);
    if (reached == 0) return {-1, 0, 0};
    const int first = lowest_bit(reached);
    return {first, warp.of_lane(before, first), warp.of_lane(inside, first)};
  }

  alignas(16) std::uint32_t counts_[size + groups];  ///< The first spare bin takes what does not count.
  std::uint32_t of_group_[groups];
  std::uint32_t sums_[2][groups];
};

}  // namespace llmkit::detail
