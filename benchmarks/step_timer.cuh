// Times a call among other kernels, as in a decode step. Its code is then in no cache, and no like launch overlaps it.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "device_buffer.cuh"
#include "timer.cuh"

namespace bench {

/// Leaves the words as they were, and in L2 as if they had just been computed.
template <class Word>
__global__ void write_again(volatile Word* words, std::size_t count) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    const Word word = words[i];
    words[i] = word;
  }
}

class step_timer {
 public:
  /// The time that `enqueue(step)` adds to a step which reads a layer's weights and then writes `input_of(step)`.
  /// That is a span of bytes, aligned to 8.
  template <class InputOf, class Enqueue>
  float microseconds(cudaStream_t stream, InputOf input_of, Enqueue enqueue) const {
    const auto rest_of_step = [&](int step) {
      const std::span<std::byte> input = input_of(step);
      read_once(stream, weights_.get(), weight_bytes, sink_.get());
      write_again<<<1024, 256, 0, stream>>>(reinterpret_cast<std::uint64_t*>(input.data()), input.size() / 8);
    };
    const float whole = bench::microseconds(stream, [&](int step) {
      rest_of_step(step);
      enqueue(step);
    });
    return std::max(whole - bench::microseconds(stream, rest_of_step), 0.001f);  // noise may exceed a short call
  }

 private:
  static constexpr std::size_t weight_bytes = 160'000'000;  // more than any L2 cache

  device_buffer<std::byte> weights_ = allocate<std::byte>(weight_bytes);
  device_buffer<std::uint32_t> sink_ = allocate<std::uint32_t>(1);
};

}  // namespace bench
