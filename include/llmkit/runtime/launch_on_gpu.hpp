// Launches the kernels, which only nvcc can do.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <llmkit/kernels/blocks_kernel.hpp>
#include <llmkit/kernels/rows_kernel.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <llmkit/runtime/loaded_kernel.hpp>
#include <llmkit/runtime/scratch_layouts.hpp>

namespace llmkit::detail {

// A namespace for each compiler, so that no name has two bodies in a program with both .cpp and .cu files.
#if defined(__CUDACC__)
inline namespace with_nvcc {

inline constexpr bool is_nvcc = true;

template <class... Arguments>
loaded_kernel& load_kernel(gpu& on, void (*kernel)(Arguments...)) {
  thread_local loaded_kernel loaded;  // the types of the arguments all but tell one kernel from another
  return loaded.find(executor<gpu>::device(on), reinterpret_cast<const void*>(kernel));
}

template <class... Arguments>
void launch_kernel(gpu& on, dim3 grid, dim3 cluster, int threads, std::size_t bytes, void (*kernel)(Arguments...),
                   const Arguments&... arguments) {
  loaded_kernel& loaded = load_kernel(on, kernel);
  const auto cluster_blocks = static_cast<int>(cluster.x * cluster.y);
  loaded.opt_in(bytes, cluster_blocks);
  cudaLaunchAttribute attributes[] = {{}, cluster_attribute(cluster)};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = grid,
                                  .blockDim = dim3(static_cast<unsigned>(threads)),
                                  .dynamicSmemBytes = bytes,
                                  .stream = on.stream(),
                                  .attrs = attributes,
                                  .numAttrs = cluster_blocks > 1 ? 2u : (loaded.may_start_early() ? 1u : 0u)};
  const cudaError_t result = cudaLaunchKernelEx(&config, kernel, arguments...);
  if (result != cudaSuccess) loaded.forget_clusters();
  check_cuda(result, "launching the kernel");
}

template <class Chain, class T, class Job>
void launch(gpu& on, const grid_layout& grid, const Chain& chain, const batch<T>& input, const Job& job) {
  const dim3 blocks(static_cast<unsigned>(input.scores.count), static_cast<unsigned>(grid.shape.splits));
  launch_kernel(on, blocks, dim3(1, grid.shape.is_cluster ? blocks.y : 1), grid.shape.threads, grid.shared_bytes,
                run_rows<Chain, T, Job>, input, grid, job, chain);
}

template <class Work>
void launch(gpu& on, const block_grid& grid, const Work& work) {
  launch_kernel(on, dim3(static_cast<unsigned>(grid.blocks)), dim3(static_cast<unsigned>(grid.cluster_blocks)),
                32 * grid.warps, grid.bytes, run_blocks<Work>, work);
}

/// The kernel of a work, or of a chain, a type of score and a job.
template <class... Types>
loaded_kernel& kernel_for(gpu& on) {
  if constexpr (sizeof...(Types) == 1) {
    return load_kernel(on, run_blocks<Types...>);
  } else {
    return load_kernel(on, run_rows<Types...>);
  }
}

}  // namespace with_nvcc
#else
inline namespace without_nvcc {

inline constexpr bool is_nvcc = false;

template <class... Arguments>
void launch(const Arguments&... /*arguments*/) {
  static_assert(sizeof...(Arguments) == 0,
                "an operation on llmkit::gpu must be compiled by nvcc, in a .cu file, unless llmkit::compiled has it");
}

template <class... Types>
loaded_kernel& kernel_for(gpu& on);

}  // namespace without_nvcc
#endif

template <>
struct launcher<gpu> {
  template <class Chain, class T, class Job>
  static void rows(gpu& on, const demand& wanted, const Chain& chain, const batch<T>& input, const Job& job) {
    if (input.scores.count == 0) return;
    loaded_kernel& kernel = kernel_for<Chain, T, Job>(on);
    const grid_layout grid =
        lay_out(on, kernel, wanted, input.scores.count, input.scores.width, sizeof(T), !sourcing_job<Job>);
    detail::launch(on, grid, chain, input, job);
  }

  template <class Work>
  static int largest_cluster(gpu& on, int clusters, int most) {
    return kernel_for<Work>(on).largest_cluster(on.stream(), clusters, most);
  }

  template <class Work>
  static void blocks(gpu& on, const block_grid& grid, const Work& work) {
    if (grid.blocks > 0) detail::launch(on, grid, work);
  }

 private:
  static grid_layout lay_out(gpu& on, loaded_kernel& kernel, const demand& wanted, int rows, int width,
                             int element_bytes, bool allows_splits) {
    using place = executor<gpu>;
    const overlay_size of_row = overlay_size_for(wanted, width);
    const launch_shape forced = place::forced_shape(on);
    launch_shape shape = choose_shape(rows, width, element_bytes, place::multiprocessors(on), wanted);
    shape.threads =
        forced.threads > 0 ? forced.threads : threads_that_fit(shape.threads, of_row, place::shared_memory(on));
    if (forced.splits > 0 && may_split(rows, width)) shape.splits = forced.splits;
    if (!allows_splits) shape.splits = 1;
    if (shape.splits > 1 && (forced.splits == 0 || forced.is_cluster)) {
      const int blocks = kernel.largest_cluster(on.stream(), forced.is_cluster ? 1 : rows, shape.splits);
      if (blocks > 1) shape = {shape.threads, blocks, true};
    }
    const int rows_at_once = place::multiprocessors(on) * (max_block_threads / shape.threads);
    grid_layout grid{
        .shape = shape,
        .tiles_per_split = tiles_per_split(width, shape.splits),
        .staggered_rows = rows > rows_at_once ? rows_at_once : 0,
        .delay_per_row = delay_per_row(bus_policy_for(place::major_architecture(on)), wanted, width, element_bytes),
        .shared_bytes = choose_shared_bytes(of_row, shape.threads, place::shared_memory(on))};
    if (shape.splits > 1 || needs_global_summaries(width) || of_row.total() > 0) {
      const auto scratch = carve<wide_scratch>(on, wanted, rows, width);
      if (shape.splits > 1 && !shape.is_cluster) grid.tickets = place::tickets(on);
      grid.summaries = scratch.summaries;
      grid.floats_per_row = summary_floats(width, wanted.moments);
      if (scratch.all_overlay_bytes < std::size_t{scratch.overlay_bytes} * static_cast<std::size_t>(rows)) {
        if (grid.tickets == nullptr) grid.tickets = place::tickets(on);
        grid.pool =
            pool_in(scratch.overlays, scratch.all_overlay_bytes, scratch.overlay_bytes, grid.tickets + max_split_rows);
      } else {
        grid.global_overlays = scratch.overlays;
        grid.global_bytes_per_row = scratch.overlay_bytes;
      }
    }
    return grid;
  }
};

}  // namespace llmkit::detail
