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

__global__ void early_copy(int* to, const volatile int* from) { to[threadIdx.x] = from[threadIdx.x]; }

}  // namespace

void enqueue_slow_copy(cudaStream_t stream, float* to, const float* from, std::size_t count) {
  slow_copy<<<1, 256, 0, stream>>>(to, from, count);
}

void enqueue_early_copy(cudaStream_t stream, int* to, const int* from, int count) {
  cudaLaunchAttribute start_early{};
  start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  start_early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(1), dim3(count), 0, stream, &start_early, 1};
  cudaLaunchKernelEx(&config, early_copy, to, from);
}

}  // namespace llmkit_test
