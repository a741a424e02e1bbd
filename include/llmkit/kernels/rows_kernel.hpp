// The kernel of the wide engine: one or more blocks for each row run any chain for any operation.
#pragma once

#include <cstddef>
#include <llmkit/engine/chain/require_device_members.hpp>
#include <llmkit/engine/wide/run_row.hpp>
#include <llmkit/team/block.hpp>

#if defined(__CUDACC__)

namespace llmkit::detail {

template <class Chain, class T, class Job>
__global__ void __launch_bounds__(max_block_threads, 1)
    run_rows(const __grid_constant__ batch<T> input, const __grid_constant__ grid_layout grid,
             const __grid_constant__ Job job, const __grid_constant__ Chain chain) {
  using team_type = block_team<forgetful_threads>;
  __shared__ typename team_type::storage team_storage;
  alignas(row_storage) __shared__ std::byte memory[sizeof(row_storage)];  // `__shared__` allows no initialisers

  require_device_members(chain);
  wait_for_previous_kernel();
  const unsigned row = blockIdx.x;
  row_share share{.index = static_cast<int>(blockIdx.y),
                  .count = grid.shape.splits,
                  .is_cluster = grid.shape.is_cluster,
                  .turns_ahead = turns_ahead(static_cast<int>(row), grid.staggered_rows, sizeof(T)),
                  .tiles_each = grid.tiles_per_split,
                  .ticket = grid.tickets + row,
                  .summaries = grid.summaries + row * grid.floats_per_row};
  if constexpr (features_of<Chain>::may_overlay) {
    if (const int index = static_cast<int>(row); index < grid.staggered_rows)
      share.overlay_delay = (index + 1) * grid.delay_per_row;
    extern __shared__ tile_bits llmkit_overlay_memory[];
    share.memory = {{reinterpret_cast<std::byte*>(llmkit_overlay_memory), grid.shared_bytes},
                    {grid.global_overlays + std::size_t{row} * grid.global_bytes_per_row, grid.global_bytes_per_row},
                    grid.pool};
  }
  run_row(team_type(team_storage), *reinterpret_cast<row_storage*>(memory), chain, input, job, static_cast<int>(row),
          share);
}

}  // namespace llmkit::detail

#endif
