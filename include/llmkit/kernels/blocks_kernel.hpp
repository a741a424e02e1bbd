// The kernel for all work that is no pass of the wide engine: a function for each block of a grid.
#pragma once

#include <concepts>
#include <cstddef>
#include <llmkit/engine/chain/require_device_members.hpp>
#include <llmkit/team/block.hpp>

namespace llmkit::detail {

/// `work(team, block, memory)` is one block's part. `memory` is the block's own, and aligned to 16 bytes. The work
/// calls `wait_for_previous_kernel` itself, before it touches any other memory.
template <class Work, class Team>
concept block_work = requires(const Work& work, const Team& team, int block, std::byte* memory) {
  { Work::max_threads } -> std::convertible_to<int>;
  work(team, block, memory);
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
  work(block_team<cuda_threads>(of_team), static_cast<int>(blockIdx.x),
       reinterpret_cast<std::byte*>(llmkit_block_memory));
}

#endif

}  // namespace llmkit::detail
