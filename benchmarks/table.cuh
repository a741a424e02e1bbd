// Runs one case at each batch size, and prints it as a line of a Markdown table, beside its floor and its target.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <llmkit/llmkit.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "device_buffer.cuh"
#include "row_shapes.cuh"
#include "timer.cuh"

namespace bench {

inline constexpr std::array batches{1, 64, 256, 1024};

/// Microseconds for each of `batches`; 0 where there is no target.
using figures = std::array<float, batches.size()>;

struct workload {
  std::string_view name;
  figures at_most{};
  shape rows = shape::peaked;
  int width = 128256;
};

class table {
 public:
  /// Runs the cases whose name contains `only`. A `splits` of 0 leaves the launch shape to the library.
  table(std::string only, int splits, real_rows real) : only_(std::move(only)), real_(real), on_(new_stream()) {
    llmkit::detail::executor<llmkit::gpu>::force_shape(on_, {.threads = 0, .splits = splits});
    check(cudaGetDeviceProperties(&device_, 0));
    std::printf("%s. Microseconds a call (read-once floor, target); * marks a missed target.\n\n| Case |",
                device_.name);
    for (const int batch : batches) std::printf(" batch %d |", batch);
    std::printf("\n|---|");
    for (std::size_t i = 0; i < batches.size(); ++i) std::printf("---|");
    std::printf("\n");
  }

  /// `call(on, logits, step)` enqueues one call on rows of `T`.
  template <class T, class Call>
  void time(const workload& work, Call call) {
    if (work.name.find(only_) == std::string_view::npos) return;
    std::printf("| %s |", std::string(work.name).c_str());
    for (std::size_t i = 0; i < batches.size(); ++i) {
      const auto [taken, floor] = measure<T>(work, batches[i], call);
      const bool missed = work.at_most[i] > 0 && taken > work.at_most[i];
      misses_ += missed ? 1 : 0;
      std::printf(" %.1f%s (%.1f", taken, missed ? "*" : "", floor);
      if (work.at_most[i] > 0) std::printf(", %g", work.at_most[i]);
      std::printf(") |");
    }
    std::printf("\n");
    (void)std::fflush(stdout);
  }

  [[nodiscard]] int misses() const { return misses_; }

 private:
  /// Far more than any L2 cache, so that large batches come from DRAM.
  static constexpr std::size_t pool_bytes = std::size_t{2200} << 20;

  static cudaStream_t new_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));
    return stream;
  }

  template <class T, class Call>
  std::pair<float, float> measure(const workload& work, int batch, Call call) {
    const auto rows = static_cast<std::size_t>(batch);
    const auto width = static_cast<std::size_t>(work.width);
    const std::size_t bytes = rows * width * sizeof(T);
    const std::size_t pitch = (bytes + 255) / 256 * 256;
    const std::size_t fitting = pool_bytes / pitch;
    if (fitting == 0) throw std::length_error("a batch does not fit the pool");
    const std::size_t buffers = fitting < calls_per_graph ? fitting : calls_per_graph;
    const auto buffer = [&](std::size_t i) { return reinterpret_cast<T*>(pool_.get() + i % buffers * pitch); };
    for (std::size_t i = 0; i < buffers; ++i) {
      fill_rows<<<2048, 256, 0, on_.stream()>>>(buffer(i), work.rows, i * rows, rows, width, real_);
    }
    const auto enqueue = [&](int i) { call(on_, llmkit::rows(buffer(i), batch, work.width), i); };
    enqueue(0);  // sets the scratch aside before the capture
    const auto enqueue_floor = [&](int i) {
      read_once(on_.stream(), device_.multiProcessorCount, buffer(i), bytes, sink_.get());
    };
    return {microseconds(on_.stream(), enqueue), microseconds(on_.stream(), enqueue_floor)};
  }

  std::string only_;
  real_rows real_;
  llmkit::gpu on_;
  cudaDeviceProp device_{};
  device_buffer<std::byte> pool_ = allocate<std::byte>(pool_bytes);
  device_buffer<std::uint32_t> sink_ = allocate<std::uint32_t>(1);
  int misses_ = 0;
};

}  // namespace bench
