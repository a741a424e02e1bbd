// The one kernel: a grid of (rows, splits) blocks runs any chain for any operation.
#pragma once

#if defined(__CUDACC__)

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/run_row.hpp>
#include <llmkit/engine/tuning.hpp>
#include <llmkit/team/block.hpp>
#include <llmkit/team/cuda_threads.hpp>

namespace llmkit::detail {

/// Never runs. nvcc lets a `__host__ __device__` function call a host one, and then drops the kernel's body without an
/// error. From a `__device__` function the same call does not compile.
template <class Stage>
__device__ void stage_members_need_LLMKIT_HOST_DEVICE(const Stage& stage) {
  if constexpr (binds<Stage>) {
    stage_members_need_LLMKIT_HOST_DEVICE(stage.bind(0));
  } else {
    if constexpr (map<Stage>) (void)stage(0.0f, coord{});
    if constexpr (rule<Stage>) (void)stage.cut(row_stats{});
    if constexpr (may_be_off<Stage>) (void)stage.off(0);
  }
}

struct scratch_view {
  std::uint32_t* tickets = nullptr;
  float* summaries = nullptr;
  std::size_t floats_per_row = 0;
};

template <class Chain, class T, class Job>
__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    run_rows(const __grid_constant__ batch<T> input, const __grid_constant__ scratch_view scratch,
             const __grid_constant__ Job job, const __grid_constant__ Chain chain) {
  using team_type = block_team<block_threads, cuda_threads>;
  __shared__ typename team_type::storage team_storage;
  __shared__ alignas(row_storage) std::byte memory[sizeof(row_storage)];  // `__shared__` allows no initialisers

  if (false) {  // NOLINT(readability-simplify-boolean-expr): compiled for its diagnostics alone
    link_traits<Chain>::visit(chain, 0, [](const auto& stage) { stage_members_need_LLMKIT_HOST_DEVICE(stage); });
  }
  const row_share share{.index = static_cast<int>(blockIdx.y),
                        .count = static_cast<int>(gridDim.y),
                        .ticket = scratch.tickets + blockIdx.x,
                        .summaries = scratch.summaries + blockIdx.x * scratch.floats_per_row};
  run_row(team_type(team_storage), *reinterpret_cast<row_storage*>(memory), chain, input, job,
          static_cast<int>(blockIdx.x), share);
}

}  // namespace llmkit::detail

#endif
