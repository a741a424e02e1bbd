// Memory of a place that one call owns, for operations that wait for their results.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/kernels/sample.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <span>
#include <vector>

namespace llmkit::detail {

/// Words that start as zero. This is for places that work in host memory.
template <class On>
class place_words {
 public:
  place_words(On& /*on*/, std::size_t count) : words_(count) {}

  [[nodiscard]] std::uint32_t* data() { return words_.empty() ? nullptr : words_.data(); }

  /// These copy to and from the front, after the work so far, and wait.
  void write(std::span<const std::uint32_t> from) { std::copy(from.begin(), from.end(), words_.begin()); }
  void read(std::span<std::uint32_t> to) const { std::copy_n(words_.begin(), to.size(), to.begin()); }

  static void wait_for(On& /*on*/) {}

 private:
  std::vector<std::uint32_t> words_;
};

template <>
class place_words<gpu> {
 public:
  place_words(gpu& on, std::size_t count) : stream_(on.stream()) {
    if (count == 0) return;
    if (is_capturing(stream_))
      refuse("this call allocates and waits, so it cannot run while its stream is being captured");
    const std::size_t bytes = count * sizeof(std::uint32_t);
    words_ = allocate_on_device(bytes);
    check_cuda(cudaMemsetAsync(words_.get(), 0, bytes, stream_), "clearing memory");
  }

  [[nodiscard]] std::uint32_t* data() { return static_cast<std::uint32_t*>(words_.get()); }

  void write(std::span<const std::uint32_t> from) { copy(words_.get(), from.data(), from.size_bytes()); }
  void read(std::span<std::uint32_t> to) const { copy(to.data(), words_.get(), to.size_bytes()); }

  static void wait_for(gpu& on) { wait_for_stream(on.stream()); }

 private:
  void copy(void* to, const void* from, std::size_t bytes) const {
    const relaxed_capture_mode relaxed;  // a copy to or from pageable memory may wait
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying memory");
    wait_for_stream(stream_);
  }

  cudaStream_t stream_;
  device_memory words_;
};

}  // namespace llmkit::detail
