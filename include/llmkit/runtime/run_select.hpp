// Chooses the kernels that select from a batch.
#pragma once

#include <cstdint>
#include <llmkit/kernels/pooling.hpp>
#include <llmkit/kernels/select_binned.hpp>
#include <llmkit/kernels/select_counted.hpp>
#include <llmkit/kernels/select_ranked.hpp>
#include <llmkit/kernels/select_wide.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit::detail {

/// Selects by counting. `launch(grid, work)` runs the kernel.
template <class On, class Source, class Launch>
void run_counted(On& on, const Source& source, const index_targets& targets, Launch launch) {
  using place = executor<On>;
  const int rows = source.rows();
  const int width = source.width();
  if (rows == 0) return;
  const int multiprocessors = place::multiprocessors(on);
  if constexpr (has_warps<On>) {
    if (width <= max_ranked_width) {
      const int each = threads_per_ranked_key(rows, multiprocessors);
      return launch(block_grid{rows, each * words_for(width), sizeof(ranked_storage)},
                    ranked_selection<Source>{each == 4, source, targets});
    }
  }
  const launch_shape shape = choose_count_shape(rows, width, multiprocessors, place::forced_shape(on));
  const count_layout layout = lay_out_count(width, shape.splits);
  const auto scratch = carve<count_scratch>(on, rows, layout);
  std::uint32_t* tickets = shape.splits > 1 ? place::tickets(on) : nullptr;
  launch(block_grid{rows * shape.splits, warps_on<On>(shape.threads), layout.block_bytes()},
         counted_selection<Source>{layout, scratch.bitmaps, scratch.lists, tickets, source, targets});
}

/// Selects with one histogram of each row; or returns false, if a search that starts with a guess is quicker.
template <class On, class Source>
bool run_binned([[maybe_unused]] On& on, [[maybe_unused]] const Source& source,
                [[maybe_unused]] const index_targets& targets) {
  if constexpr (has_warps<On>) {
    using work = binned_selection<Source>;
    const int rows = source.rows();
    const int width = source.width();
    const int multiprocessors = executor<On>::multiprocessors(on);
    const launch_shape forced = executor<On>::forced_shape(on);
    if (rows == 0 || width <= max_ranked_width || (forced.splits > 0 && !forced.is_cluster)) return false;
    const int wanted = forced.is_cluster ? forced.splits : blocks_to_bin(rows, width, multiprocessors);
    const int blocks =
        wanted > 1 ? launcher<On>::template largest_cluster<work>(on, forced.is_cluster ? 1 : rows, wanted) : 1;
    const binned_layout layout =
        lay_out_bins(rows, width, blocks, multiprocessors, targets.is_by_rank ? targets.capacity : 0);
    if (!layout.fits() || !(forced.is_cluster || layout.is_quick)) return false;
    const int warps = warps_on<On>(forced.threads > 0 ? forced.threads : layout.threads);
    launcher<On>::blocks(on, block_grid{rows * blocks, warps, layout.block_bytes, blocks},
                         work{divisor(blocks), layout.spare_bytes, source, targets});
    return true;
  } else {
    return false;
  }
}

template <>
struct job_kernels<select_job> {
  template <class On, class Chain, class T>
  static void launch(On& on, const Chain& chain, const batch<T>& input, const select_job& job) {
    [[maybe_unused]] const auto by_counting = [&]<class Alike>(const Alike& alike) {
      const chain_source<Alike, T> source{input, job.bounds, job.noise, alike};
      if (run_binned(on, source, job.targets)) return;
      run_counted(on, source, job.targets,
                  [&](const block_grid& grid, const auto& work) { launcher<On>::blocks(on, grid, work); });
    };
    if constexpr (runs_by_counting<Chain>) {
      by_counting(chain);
    } else {
      if constexpr (is_dynamic<Chain>) {
        if (use_as<counting_stages>(chain, by_counting)) return;
      }
      launch_job(on, chain, input, job);
    }
  }
};

/// Pools the rows into one, and selects from that.
template <class On, class Chain, class T>
void run_pooled(On& on, const Chain& chain, const batch<T>& input, pool by, select_job job) {
  using work = pool_work<T>;
  const int width = input.scores.width;
  const auto scratch = carve<pooled_scratch>(on, demand_of(chain), width);
  if (job.targets.out.status.given()) job.targets.nan_flags = scratch.nan_flags;
  const int warps = has_warps<On> ? work::warps_for(input.scores.count) : 1;
  run_work(on, {tiles_in(width), warps, work::block_bytes}, work{input, by, scratch.row, scratch.nan_flags});
  run_job<operation::select>(on, chain, batch<float>{{scratch.row, width, 1, width}}, job);
}

}  // namespace llmkit::detail
