// The instructions with which GPU threads cooperate. Warps and blocks are built on these alone.
#pragma once

#include <cstdint>
#include <llmkit/team/intrinsics.hpp>

#if defined(__CUDACC__)

namespace llmkit::detail {

struct cuda_threads {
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

/// A block of a user's kernel, which may have any shape.
struct users_block_threads : cuda_threads {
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
