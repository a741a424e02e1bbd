// Times calls as a decode loop makes them, in a CUDA graph, and times the floor under any of them.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <llmkit/runtime/cuda_calls.hpp>

#include "device_buffer.cuh"

namespace bench {

inline constexpr int calls_per_graph = 20;

/// Microseconds a call: the median of some replays of a graph that holds `enqueue(0)` to `enqueue(calls_per_graph -
/// 1)`.
template <int Replays = 9, class Enqueue>
float microseconds(cudaStream_t stream, Enqueue enqueue) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int call = 0; call < calls_per_graph; ++call) enqueue(call);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph));

  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::array<float, Replays> milliseconds{};
  for (float& elapsed : milliseconds) {
    check(cudaGraphLaunch(replay, stream));  // keeps the GPU busy while the host enqueues the timed replay
    check(cudaEventRecord(start, stream));
    check(cudaGraphLaunch(replay, stream));
    check(cudaEventRecord(stop, stream));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&elapsed, start, stop));
  }
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
  std::ranges::sort(milliseconds);
  return milliseconds[milliseconds.size() / 2] * 1000 / calls_per_graph;
}

template <class Vector>
__global__ void read_vectors(const Vector* vectors, std::size_t count, std::uint32_t* sink) {
  std::uint32_t seen = 0;
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
#pragma unroll 4
  for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    const Vector vector = __ldg(vectors + i);
    seen += vector.x ^ vector.y ^ vector.z ^ vector.w;
  }
  if (seen == 1) *sink = seen;  // keeps the loads alive
}

/// Enqueues a kernel that only reads `bytes` once. `memory` is aligned to 16 bytes.
inline void read_once(cudaStream_t stream, const void* memory, std::size_t bytes, std::uint32_t* sink) {
  constexpr unsigned threads = 256;
  const std::size_t count = bytes / sizeof(uint4);
  const int multiprocessors = llmkit::detail::device_attribute(cudaDevAttrMultiProcessorCount, 0);
  const auto blocks = std::min(static_cast<std::size_t>(multiprocessors) * 8, (count + threads - 1) / threads);
  read_vectors<<<static_cast<unsigned>(blocks), threads, 0, stream>>>(static_cast<const uint4*>(memory), count, sink);
}

}  // namespace bench
