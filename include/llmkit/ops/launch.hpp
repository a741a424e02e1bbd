// Launches the kernels, which only nvcc can do.
#pragma once

#include <cuda_runtime_api.h>

#include <llmkit/core/rows.hpp>
#include <llmkit/engine/block_work.hpp>
#include <llmkit/engine/kernel.hpp>
#include <llmkit/engine/tuning.hpp>
#include <llmkit/ops/runtime.hpp>

// A namespace for each compiler, so that no name has two bodies in a program with both .cpp and .cu files.
#if defined(__CUDACC__)

namespace llmkit::detail::inline with_nvcc {

/// With `TakesAllShared`, lets the kernel have all the shared memory that there is. Returns whether it may start while
/// the previous kernel ends, which saves about 0.3 microseconds: code for sm_90 and newer waits for that one itself.
template <bool TakesAllShared, class Function>
bool prepare_kernel(int device, Function function) {
  thread_local int prepared_device = -1;
  thread_local bool starts_early = false;
  if (prepared_device != device) {
    cudaFuncAttributes compiled{};
    check_cuda(cudaFuncGetAttributes(&compiled, function), "loading the kernel");
    if constexpr (TakesAllShared) {
      const int spare = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device) -
                        static_cast<int>(compiled.sharedSizeBytes);
      check_cuda(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, spare),
                 "giving the kernel its shared memory");
    }
    starts_early = compiled.ptxVersion >= 90;
    prepared_device = device;
  }
  return starts_early;
}

/// The types of its arguments tell a kernel from all others.
template <bool TakesAllShared, class... Arguments>
void launch_kernel(int device, cudaLaunchConfig_t config, void (*kernel)(Arguments...), const Arguments&... arguments) {
  cudaLaunchAttribute start_early{};
  start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  start_early.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &start_early;
  config.numAttrs = prepare_kernel<TakesAllShared>(device, kernel) ? 1 : 0;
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
  launch_kernel<kinds_for<Chain>::may_overlay>(
      device, config_for(stream, input.scores.count, grid.shape.splits, grid.shape.threads, grid.near_bytes),
      run_rows<Chain, T, Job>, input, grid, job, chain);
}

template <class Work>
void launch(int device, cudaStream_t stream, const block_grid& grid, const Work& work) {
  launch_kernel<has_large_blocks<Work>>(device, config_for(stream, grid.blocks, 1, 32 * grid.warps, grid.bytes),
                                        run_blocks<Work>, work);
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
