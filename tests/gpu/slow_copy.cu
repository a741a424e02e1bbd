#include "gpu/slow_copy.hpp"

namespace llmkit_test {
namespace {

__global__ void slow_copy(float* to, const float* from, std::size_t count) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  constexpr long long pause_cycles = 2'000'000;
  for (const long long start = clock64(); clock64() - start < pause_cycles;) {
  }
  for (std::size_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}

}  // namespace

void enqueue_slow_copy(cudaStream_t stream, float* to, const float* from, std::size_t count) {
  slow_copy<<<1, 256, 0, stream>>>(to, from, count);
}

}  // namespace llmkit_test
