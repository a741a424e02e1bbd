// The device, its memory and its streams, for the benchmarks. Thrust's vector would triple their build time.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <stdexcept>

namespace bench {

inline void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

/// It waits for the default stream, on which inputs are made.
inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  return stream;
}

struct device_free {
  void operator()(void* memory) const { (void)cudaFree(memory); }
};

template <class T>
using device_buffer = std::unique_ptr<T, device_free>;

template <class T>
device_buffer<T> allocate(std::size_t count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return device_buffer<T>(static_cast<T*>(memory));
}

}  // namespace bench
