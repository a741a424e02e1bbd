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

/// Code for sm_90 and newer waits for the previous kernel itself. It may then start while that one ends, which saves
/// about 0.3 microseconds.
template <class Chain, class T, class Job>
bool may_start_early(int device) {
  thread_local int asked_device = -1;
  thread_local bool answer = false;
  if (asked_device != device) {
    cudaFuncAttributes compiled{};
    check_cuda(cudaFuncGetAttributes(&compiled, run_rows<Chain, T, Job>), "loading the kernel");
    answer = compiled.ptxVersion >= 90;
    asked_device = device;
  }
  return answer;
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
                                  .dynamicSmemBytes = 0,
                                  .stream = stream,
                                  .attrs = &start_early,
                                  .numAttrs = may_start_early<Chain, T, Job>(device) ? 1u : 0u};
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
