// The instructions with which GPU threads cooperate. Warps, blocks and clusters are built on these alone.
#pragma once

#include <cstdint>
#include <llmkit/team/intrinsics.hpp>

#if defined(__CUDACC__)

namespace llmkit::detail {

/// For code whose clusters are all of one block.
struct lone_block {
  static constexpr bool has_clusters = false;

  __device__ static constexpr std::uint32_t block_in_cluster() { return 0; }
  __device__ static const void* in_block(const void* own, std::uint32_t /*rank*/) { return own; }
  __device__ static void sync_cluster() {}
  __device__ static void sync_cluster_global() {}
  __device__ static void arrive_in_cluster() {}
  __device__ static void wait_in_cluster() {}
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
struct cluster_block {
  static constexpr bool has_clusters = true;

  __device__ static std::uint32_t block_in_cluster() { return __clusterRelativeBlockRank(); }
  __device__ static const void* in_block(const void* own, std::uint32_t rank) {
    return __cluster_map_shared_rank(own, rank);
  }

  // A barrier that also releases global writes takes a trip to L2.
  __device__ static void sync_cluster() {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" : : : "memory");
    arrive_in_cluster();
    wait_in_cluster();
  }
  __device__ static void sync_cluster_global() {
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" : : : "memory");
  }

  __device__ static void arrive_in_cluster() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" : : : "memory"); }
  __device__ static void wait_in_cluster() { asm volatile("barrier.cluster.wait.aligned;" : : : "memory"); }
};
#else
using cluster_block = lone_block;
#endif

template <class Cluster>
struct threads_of : Cluster {
  static constexpr std::uint32_t whole_warp = ~0u;
  static constexpr address_space input = address_space::global;

  // Knowing that these are small spares the sign fix-ups of every division.
  __device__ static std::uint32_t index() { return at_most_1024(threadIdx.x); }
  __device__ static std::uint32_t count() { return at_most_1024(blockDim.x); }

  __device__ static void sync_block() { __syncthreads(); }
  __device__ static bool any_in_block(bool flag) { return __syncthreads_or(static_cast<int>(flag)) != 0; }

  __device__ static void sync_warp() { __syncwarp(); }
  __device__ static std::uint32_t ballot(bool flag) { return __ballot_sync(whole_warp, static_cast<int>(flag)); }

  __device__ static std::uint32_t shuffle(std::uint32_t word, int lane) { return __shfl_sync(whole_warp, word, lane); }
  __device__ static std::uint32_t shuffle_xor(std::uint32_t word, int distance) {
    return __shfl_xor_sync(whole_warp, word, distance);
  }
  __device__ static std::uint32_t shuffle_up(std::uint32_t word, int distance) {
    return __shfl_up_sync(whole_warp, word, static_cast<unsigned>(distance));
  }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  static constexpr bool reduces_words = true;
  __device__ static std::uint32_t warp_max(std::uint32_t word) { return __reduce_max_sync(whole_warp, word); }
  __device__ static std::uint32_t warp_sum(std::uint32_t word) { return __reduce_add_sync(whole_warp, word); }
#else
  static constexpr bool reduces_words = false;
#endif

  __device__ static std::uint32_t fetch_add(std::uint32_t& counter, std::uint32_t amount) {
    return atomicAdd(&counter, amount);
  }

  __device__ static std::uint32_t fetch_max(std::uint32_t& word, std::uint32_t value) {
    return atomicMax(&word, value);
  }
  __device__ static std::uint32_t set_bits(std::uint32_t& word, std::uint32_t bits) { return atomicOr(&word, bits); }

  // One instruction in place of two `__threadfence` calls; `cuda::atomic_ref` would add a second to every build.
  __device__ static std::uint32_t fetch_add_across_blocks(std::uint32_t& counter, std::uint32_t amount) {
    std::uint32_t before = 0;
    asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], %2;" : "=r"(before) : "l"(&counter), "r"(amount) : "memory");
    return before;
  }

 protected:
  __device__ static std::uint32_t at_most_1024(std::uint32_t threads) {
    __builtin_assume(threads <= 1024);
    return threads;
  }
};

using cuda_threads = threads_of<cluster_block>;

/// A block of a user's kernel, which may have any shape. It works alone, even if it belongs to a cluster.
struct users_block_threads : threads_of<lone_block> {
  static constexpr address_space input = address_space::anywhere;

  __device__ static std::uint32_t index() {
    return at_most_1024((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
  }
  __device__ static std::uint32_t count() { return at_most_1024(blockDim.x * blockDim.y * blockDim.z); }
  __device__ static bool has_whole_warps() { return count() % 32 == 0; }
};

/// One warp of a user's kernel, as a block of its own.
struct users_warp_threads : users_block_threads {
  __device__ static std::uint32_t index() { return users_block_threads::index() % 32; }
  __device__ static constexpr std::uint32_t count() { return 32; }
  __device__ static bool has_whole_warps() {
    return (users_block_threads::index() | 31) < users_block_threads::count();
  }

  __device__ static void sync_block() { sync_warp(); }
  __device__ static bool any_in_block(bool flag) {
    sync_warp();
    return ballot(flag) != 0;
  }
};

}  // namespace llmkit::detail

#endif
