// The one kernel: one or more blocks for each row run any chain for any operation.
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

template <class Chain, class T, class Job>
__global__ void __launch_bounds__(max_block_threads, 1)
    run_rows(const __grid_constant__ batch<T> input, const __grid_constant__ grid_layout grid,
             const __grid_constant__ Job job, const __grid_constant__ Chain chain) {
  using team_type = block_team<cuda_threads>;
  __shared__ typename team_type::storage team_storage;
  alignas(row_storage) __shared__ std::byte memory[sizeof(row_storage)];  // `__shared__` allows no initialisers

  if (false) {  // NOLINT(readability-simplify-boolean-expr): compiled for its diagnostics alone
    link_traits<Chain>::visit(chain, 0, [](const auto& stage) { stage_members_need_LLMKIT_HOST_DEVICE(stage); });
  }
  cuda_threads::wait_for_previous_kernel();
  const unsigned row = blockIdx.x;
  const row_share share{.index = static_cast<int>(blockIdx.y),
                        .count = grid.shape.splits,
                        .turns_ahead = turns_ahead(static_cast<int>(row), grid.staggered_rows, sizeof(T)),
                        .tiles_each = grid.tiles_per_split,
                        .ticket = grid.tickets + row,
                        .summaries = grid.summaries + row * grid.floats_per_row};
  run_row(team_type(team_storage), *reinterpret_cast<row_storage*>(memory), chain, input, job, static_cast<int>(row),
          share);
}

}  // namespace llmkit::detail

#endif
