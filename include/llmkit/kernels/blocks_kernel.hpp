// Work that is no pass of the wide engine, as a function for each block of a grid.
//
// A `Work` has `max_threads` and `operator()(team, block, memory)`, where `memory` is the block's own and aligned to 16
// bytes. It calls `wait_for_previous_kernel` itself.
#pragma once

#include <cstddef>
#include <llmkit/engine/chain/require_device_members.hpp>
#include <llmkit/team/block.hpp>
#include <llmkit/team/cuda_threads.hpp>

namespace llmkit::detail {

/// What any GPU gives a block unasked, less the team's own storage.
inline constexpr std::size_t max_block_bytes = 47 << 10;

/// What any GPU gives on request.
inline constexpr std::size_t max_large_block_bytes = (64 << 10) - 512;

/// On a CPU a block is one thread, so there `warps` is 1.
struct block_grid {
  int blocks = 1;
  int warps = 1;
  std::size_t bytes = 0;  ///< For each block.
};

/// The blocks that a multiprocessor must hold at once, or 0 to leave that to the compiler.
template <class Work>
inline constexpr int least_blocks_of = 0;

template <class Work>
  requires requires { Work::least_blocks; }
inline constexpr int least_blocks_of<Work> = Work::least_blocks;

#if defined(__CUDACC__)

template <class Work>
__global__ void __launch_bounds__(Work::max_threads, least_blocks_of<Work>)
    run_blocks(const __grid_constant__ Work work) {
  __shared__ block_storage of_team;
  extern __shared__ uint4 llmkit_block_memory[];
  if constexpr (requires { work.chain; }) require_device_members(work.chain);
  if constexpr (requires { work.source.chain; }) require_device_members(work.source.chain);
  prefetch_argument(work);  // while the previous kernel ends
  work(block_team<cuda_threads>(of_team), static_cast<int>(blockIdx.x),
       reinterpret_cast<std::byte*>(llmkit_block_memory));
}

#endif

}  // namespace llmkit::detail
