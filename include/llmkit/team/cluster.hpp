// The blocks of a thread block cluster, which run at the same time and read each other's shared memory.
#pragma once

#include <cstdint>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/team/block.hpp>

namespace llmkit::detail {

/// The size is given at run time. A cluster of 1 is a plain block, which any GPU can run.
///
/// A block's memory vanishes when it exits, so a barrier must follow the last read of it.
template <class Threads>
class cluster_team {
 public:
  using block_type = block_team<Threads>;

  /// `blocks` is that of the launch; or 1, for the first block once the others have left.
  LLMKIT_DETAIL_INLINE cluster_team(const block_type& block, int blocks) : block_(block), blocks_(blocks) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE const block_type& block() const { return block_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int blocks() const { return blocks_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static int block_rank() { return static_cast<int>(Threads::block_in_cluster()); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool is_first() { return block_rank() == 0; }

  /// Makes each block's writes to its shared memory visible to all blocks.
  LLMKIT_DETAIL_INLINE void sync() const { blocks_ > 1 ? Threads::sync_cluster() : block_.sync(); }

  /// `sync` for writes to global memory too, which takes longer.
  LLMKIT_DETAIL_INLINE void sync_global() const { blocks_ > 1 ? Threads::sync_cluster_global() : block_.sync(); }

  /// A barrier in two halves, which makes no write visible. A block arrives once it has read all that it needs.
  LLMKIT_DETAIL_INLINE void arrive() const {
    if (blocks_ > 1) Threads::arrive_in_cluster();
  }
  LLMKIT_DETAIL_INLINE void wait() const {
    if (blocks_ > 1) Threads::wait_in_cluster();
  }

  /// The cluster's last collective call. The others wait until the first block has read their memory, and it does not
  /// wait for them. It acts as a sync of the first block.
  LLMKIT_DETAIL_INLINE void leave() const {
    if (is_first()) block_.sync();
    arrive();
    if (!is_first()) wait();
  }

  /// What the block of this rank has in the place of `own`, which lies in shared memory.
  template <class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE static const T& of_block(const T& own, int rank) {
    return *static_cast<const T*>(Threads::in_block(&own, static_cast<std::uint32_t>(rank)));
  }

  /// Hands lane `i` what block `i` has in the place of `own`, and the lanes past the last block zero. Scattered reads
  /// of other blocks are slow, so few warps of a cluster should do this.
  template <class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE T across_blocks(const T& own) const {
    const int lane = block_.warp().thread_rank();
    return lane < blocks_ ? of_block(own, lane) : T{};
  }

  /// Collective. It ends with a sync.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key max(key value) const {
    value = block_.max(max_where(value, block_.thread_rank() < block_type::warp_size));
    sync();
    return value;
  }

  /// Collective. The warps that `want` it get the maximum, and the others 0. A barrier must follow.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key max_where(key value, bool want) const {
    value = block_.max(value);
    if (block_.thread_rank() == 0) block_.shared().of_block = value;
    sync();
    return want ? block_.warp().max(across_blocks(block_.shared().of_block)) : 0;
  }

  struct positions {
    int begin = 0;
    int end = 0;
  };

  /// Collective over each warp. Writes the `wanted` positions of the blocks' lists, one after another, `into` this
  /// block's memory. `length` is `across_blocks` of their lengths, and `own` is where each block has its list.
  template <class T>
  LLMKIT_DETAIL_INLINE void concatenate(const T* own, int length, positions wanted, T* into) const {
    const auto warp = block_.warp();
    const int start = warp.exclusive_sum(length);
    const int total = smaller(warp.total(length), wanted.end);
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = wanted.begin + block_.thread_rank(); i - warp.thread_rank() < total; i += block_.size()) {
      int owner = 0;
      LLMKIT_DETAIL_UNROLL
      for (int step = max_cluster_blocks / 2; step > 0; step /= 2) {
        owner += warp.of_lane(start, owner + step) <= i ? step : 0;
      }
      const int offset = i - warp.of_lane(start, owner);
      if (i < total) into[i] = of_block(own[offset], owner);
    }
  }

 private:
  block_type block_;
  int blocks_;
};

}  // namespace llmkit::detail
