#include <cuda/std/chrono>

#include "profile/spin.hpp"

namespace llmkit_test {
namespace {

__global__ void spin_kernel(int microseconds) {
  using clock = cuda::std::chrono::system_clock;
  const auto end = clock::now() + cuda::std::chrono::microseconds(microseconds);
  while (clock::now() < end) __nanosleep(100);
}

}  // namespace

void spin(cudaStream_t stream, int microseconds) { spin_kernel<<<1, 1, 0, stream>>>(microseconds); }

}  // namespace llmkit_test
