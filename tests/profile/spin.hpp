// Work of a known length.
#pragma once

#include <cuda_runtime_api.h>

namespace llmkit_test {

/// Enqueues a kernel that lasts at least this long.
void spin(cudaStream_t stream, int microseconds);

}  // namespace llmkit_test
