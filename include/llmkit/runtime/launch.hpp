// Launches the kernels, which only nvcc can do.
#pragma once

#include <cuda_runtime_api.h>

#include <llmkit/core/rows.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/kernels/blocks_kernel.hpp>
#include <llmkit/kernels/rows_kernel.hpp>
#include <llmkit/runtime/cuda_calls.hpp>
#include <llmkit/runtime/loaded_kernel.hpp>

// A namespace for each compiler, so that no name has two bodies in a program with both .cpp and .cu files.
#if defined(__CUDACC__)

namespace llmkit::detail::inline with_nvcc {

template <class... Arguments>
void launch_kernel(int device, cudaLaunchConfig_t config, void (*kernel)(Arguments...), const Arguments&... arguments) {
  thread_local loaded_kernel loaded;  // the types of the arguments all but tell one kernel from another
  loaded.prepare(device, reinterpret_cast<const void*>(kernel), config.dynamicSmemBytes);
  cudaLaunchAttribute start_early{};
  start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  start_early.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &start_early;
  config.numAttrs = loaded.may_start_early() ? 1 : 0;
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching the kernel");
}

inline cudaLaunchConfig_t config_for(cudaStream_t stream, int blocks, int layers, int threads, std::size_t bytes) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks), static_cast<unsigned>(layers));
  config.blockDim = dim3(static_cast<unsigned>(threads));
  config.dynamicSmemBytes = bytes;
  config.stream = stream;
  return config;
}

template <class Chain, class T, class Job>
void launch(int device, cudaStream_t stream, const grid_layout& grid, const Chain& chain, const batch<T>& input,
            const Job& job) {
  launch_kernel(device,
                config_for(stream, input.scores.count, grid.shape.splits, grid.shape.threads, grid.shared_bytes),
                run_rows<Chain, T, Job>, input, grid, job, chain);
}

template <class Work>
void launch(int device, cudaStream_t stream, const block_grid& grid, const Work& work) {
  launch_kernel(device, config_for(stream, grid.blocks, 1, 32 * grid.warps, grid.bytes), run_blocks<Work>, work);
}

}  // namespace llmkit::detail::inline with_nvcc

#else

namespace llmkit::detail::inline without_nvcc {

template <class... Arguments>
void launch(const Arguments&... /*arguments*/) {
  static_assert(sizeof...(Arguments) == 0, "an operation on llmkit::gpu must be compiled by nvcc, in a .cu file");
}

}  // namespace llmkit::detail::inline without_nvcc

#endif
