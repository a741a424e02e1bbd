// A kernel that lets the next one start at once, and writes its output only a good while later.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace llmkit_test {

void enqueue_slow_copy(cudaStream_t stream, float* to, const float* from, std::size_t count);

}  // namespace llmkit_test
