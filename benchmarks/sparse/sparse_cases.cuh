// Times selections at several shapes, and prints them as Markdown tables.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <llmkit/sparse.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "row_shapes.cuh"
#include "timer.cuh"

namespace bench {

namespace lk = llmkit;

struct problem {
  int rows = 1;
  int width = 1;
  int k = 1;

  [[nodiscard]] std::size_t entries() const { return std::size_t{1} * rows * width; }
};

/// The shapes that have targets, and the microseconds of the best peer at each.
inline const std::vector<problem> usual_problems{{64, 64, 16},       {1, 32768, 8192},  {16, 32768, 8192},
                                                 {1, 131072, 2048},  {64, 32768, 2048}, {64, 131072, 2048},
                                                 {256, 131072, 2048}};
inline const std::vector<float> best_peer{2.5f, 12.1f, 16.8f, 14.7f, 21.2f, 37.4f, 110};

class report {
 public:
  /// Enqueues one step's work, for a step from 0 to `calls_per_graph - 1`.
  using step_work = std::function<void(lk::gpu& on, const problem& size, int step)>;

  report() : on_(new_stream()) {
    check(cudaGetDeviceProperties(&device_, 0));
    std::printf("%s. Microseconds a call; * marks a missed target, which is in brackets.\n", device_.name);
    fill_normal<<<1024, 256>>>(floats_.get(), pool_entries, 1.0f);
    fill_normal<<<1024, 256>>>(halves_.get(), pool_entries, 1.0f);
  }

  /// Normal scores. Each step gets others, as long as the pool lasts.
  template <class T = float>
  [[nodiscard]] lk::row_span<T> scores(const problem& size, int step) const {
    const std::size_t entries = std::max<std::size_t>(size.entries(), 1);
    const std::size_t offset = static_cast<std::size_t>(step) % (pool_entries / entries) * entries;
    if constexpr (std::is_same_v<T, float>) {
      return lk::rows(floats_.get() + offset, size.rows, size.width);
    } else {
      return lk::rows(halves_.get() + offset, size.rows, size.width);
    }
  }

  /// Makes the floats of all steps of a problem rows of another shape.
  void reshape(shape kind, const problem& size) {
    for (int step = 0; step < calls_per_graph; ++step) {
      fill_rows<<<1024, 256>>>(scores(size, step).data_handle(), kind, std::size_t{1} * step * size.rows, size.rows,
                               size.width, {});
    }
  }

  /// Room for an output. Those with different numbers, 0 or 1, lie apart.
  template <class T = int>
  [[nodiscard]] lk::row_span<T> output(int number, int rows, int width) const {
    return lk::rows(reinterpret_cast<T*>(outputs_.get() + number * output_entries), rows, width);
  }

  void start_table(std::vector<problem> problems) {
    problems_ = std::move(problems);
    std::printf("\n| Rows, width, k |");
    for (const problem& size : problems_) std::printf(" %d, %d, %d |", size.rows, size.width, size.k);
    std::printf("\n|---|");
    for (std::size_t i = 0; i < problems_.size(); ++i) std::printf("---|");
    std::printf("\n");
  }

  /// `prepare` runs once for each problem, and is not timed.
  void time(const std::string& name, const step_work& work, const std::vector<float>& targets = {},
            const step_work& prepare = {}) {
    std::printf("| %s |", name.c_str());
    for (std::size_t column = 0; column < problems_.size(); ++column) {
      if (prepare) prepare(on_, problems_[column], 0);
      work(on_, problems_[column], 0);  // sets the scratch aside before the capture
      const float taken = microseconds(on_.stream(), [&](int step) { work(on_, problems_[column], step); });
      std::printf(" %.1f", taken);
      if (!targets.empty()) {
        misses_ += taken > targets.at(column) ? 1 : 0;
        std::printf("%s (%.1f)", taken > targets[column] ? "*" : "", targets[column]);
      }
      std::printf(" |");
    }
    std::printf("\n");
    (void)std::fflush(stdout);
  }

  void time_floor() {
    time("a kernel that only reads the floats", [&](lk::gpu& on, const problem& size, int step) {
      read_once(on.stream(), device_.multiProcessorCount, scores(size, step).data_handle(),
                size.entries() * sizeof(float), reinterpret_cast<std::uint32_t*>(outputs_.get()));
    });
  }

  [[nodiscard]] lk::gpu& place() { return on_; }
  [[nodiscard]] int misses() const { return misses_; }

 private:
  static constexpr std::size_t pool_entries = std::size_t{3} << 28;
  static constexpr std::ptrdiff_t output_entries = 1 << 25;

  lk::gpu on_;
  cudaDeviceProp device_{};
  device_buffer<float> floats_ = allocate<float>(pool_entries);
  device_buffer<__nv_bfloat16> halves_ = allocate<__nv_bfloat16>(pool_entries);
  device_buffer<int> outputs_ = allocate<int>(2 * output_entries);
  std::vector<problem> problems_;
  int misses_ = 0;
};

void time_top_k(report& cases);
void time_any_chain(report& cases);
void time_scaling(report& cases);
void time_pooling(report& cases);
void time_tools(report& cases);
void time_hard_rows(report& cases);
void time_activation(report& cases);

}  // namespace bench
