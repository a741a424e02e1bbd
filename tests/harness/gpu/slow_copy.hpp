// Foreign kernels that overlap their neighbours in a stream.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace llmkit_test {

/// It lets the next kernel start at once, and writes its output only a good while later.
void enqueue_slow_copy(cudaStream_t stream, float* to, const float* from, std::size_t count);

/// It starts as soon as the kernel before it allows, and never waits for it. `count` fits one block.
void enqueue_early_copy(cudaStream_t stream, int* to, const int* from, int count);

}  // namespace llmkit_test
