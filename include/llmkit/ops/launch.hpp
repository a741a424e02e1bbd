// Launches the kernel, which only nvcc can do.
#pragma once

#include <cuda_runtime_api.h>

#include <llmkit/core/rows.hpp>
#include <llmkit/engine/kernel.hpp>
#include <llmkit/engine/tuning.hpp>
#include <llmkit/ops/runtime.hpp>

// A namespace for each compiler, so that no name has two bodies in a program with both .cpp and .cu files.
#if defined(__CUDACC__)

namespace llmkit::detail::inline with_nvcc {

/// Lets the kernel have all the shared memory that there is. Returns whether it may start while the previous kernel
/// ends, which saves about 0.3 microseconds: code for sm_90 and newer waits for that one itself.
template <class Chain, class T, class Job>
bool prepare_kernel(int device) {
  thread_local int prepared_device = -1;
  thread_local bool starts_early = false;
  if (prepared_device != device) {
    cudaFuncAttributes compiled{};
    check_cuda(cudaFuncGetAttributes(&compiled, run_rows<Chain, T, Job>), "loading the kernel");
    if constexpr (kinds_for<Chain>::may_overlay) {
      const int spare = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device) -
                        static_cast<int>(compiled.sharedSizeBytes);
      check_cuda(cudaFuncSetAttribute(run_rows<Chain, T, Job>, cudaFuncAttributeMaxDynamicSharedMemorySize, spare),
                 "giving the kernel its shared memory");
    }
    starts_early = compiled.ptxVersion >= 90;
    prepared_device = device;
  }
  return starts_early;
}

template <class Chain, class T, class Job>
void launch(int device, cudaStream_t stream, const grid_layout& grid, const Chain& chain, const batch<T>& input,
            const Job& job) {
  const auto rows = static_cast<unsigned>(input.scores.count);
  const auto splits = static_cast<unsigned>(grid.shape.splits);
  cudaLaunchAttribute start_early{};
  start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  start_early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(rows, splits),
                                  .blockDim = dim3(static_cast<unsigned>(grid.shape.threads)),
                                  .dynamicSmemBytes = grid.near_bytes,
                                  .stream = stream,
                                  .attrs = &start_early,
                                  .numAttrs = prepare_kernel<Chain, T, Job>(device) ? 1u : 0u};
  check_cuda(cudaLaunchKernelEx(&config, run_rows<Chain, T, Job>, input, grid, job, chain), "launching the kernel");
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
