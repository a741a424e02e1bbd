// Times selections at several shapes.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/sparse.hpp>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "report.hpp"
#include "row_shapes.cuh"
#include "timer.cuh"

namespace bench {

namespace lk = llmkit;

inline std::size_t entries_of(const problem& size) { return std::size_t{1} * size.rows * size.width; }

inline const std::vector<problem> usual_problems{{64, 64, 16},      {1, 8192, 512},     {8, 65536, 512},
                                                 {1, 32768, 8192},  {16, 32768, 8192},  {1, 131072, 2048},
                                                 {64, 32768, 2048}, {64, 131072, 2048}, {256, 131072, 2048}};

struct selection_case {
  std::string name = {};
  int bytes_an_entry = sizeof(float);  ///< 0 if it reads no scores.
  /// Microseconds for the first of the `usual_problems`; 0 where there is no target.
  std::vector<double> at_most = {};
};

class sparse_cases {
 public:
  /// Enqueues one step's work, for a step from 0 to `calls_per_graph - 1`.
  using step_work = std::function<void(lk::gpu& on, const problem& size, int step)>;

  static constexpr int output_entries = 1 << 25;

  explicit sparse_cases(report& out) : out_(out), on_(new_stream()) {
    fill_normal<<<1024, 256>>>(floats_.get(), pool_entries, 1.0f);
    fill_normal<<<1024, 256>>>(halves_.get(), pool_entries, 1.0f);
  }

  /// Normal scores. Each step gets others, as long as the pool lasts.
  template <class T = float>
  [[nodiscard]] lk::row_span<T> scores(const problem& size, int step) const {
    // Rounded up, since `read_once` needs an aligned start.
    const std::size_t entries = std::max<std::size_t>((entries_of(size) + 63) / 64 * 64, 1);
    const std::size_t fitting = pool_entries / entries;
    if (fitting == 0) throw std::length_error("the scores do not fit the pool");
    const std::size_t offset = static_cast<std::size_t>(step) % fitting * entries;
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
    return lk::rows(reinterpret_cast<T*>(outputs_.get() + std::ptrdiff_t{number} * output_entries), rows, width);
  }

  void start_table(std::vector<problem> problems) {
    problems_ = std::move(problems);
    table_layout layout;
    for (const auto& [rows, width, k] : problems_)
      layout.columns.push_back(lk::detail::text_of(rows, " x ", width, ", k ", k));
    out_.start_table(layout);
  }

  /// `prepare` runs once for each problem, and is not timed.
  void time(const selection_case& what, const step_work& work, const step_work& prepare = {}) {
    out_.line(what.name, [&](std::size_t column) {
      const problem& size = problems_[column];
      if (prepare) prepare(on_, size, 0);
      work(on_, size, 0);  // sets the scratch aside before the capture
      const auto usual = static_cast<std::size_t>(std::ranges::find(usual_problems, size) - usual_problems.begin());
      return timing{.size = size,
                    .taken = microseconds(on_.stream(), [&](int step) { work(on_, size, step); }),
                    .target = usual < what.at_most.size() ? what.at_most[usual] : 0,
                    .bytes = static_cast<double>(entries_of(size)) * what.bytes_an_entry};
    });
  }

  void time_floor() {
    time({"a kernel that only reads the floats"}, [&](lk::gpu& on, const problem& size, int step) {
      read_once(on.stream(), scores(size, step).data_handle(), entries_of(size) * sizeof(float),
                reinterpret_cast<std::uint32_t*>(outputs_.get()));
    });
  }

  [[nodiscard]] lk::gpu& place() { return on_; }
  [[nodiscard]] report& out() { return out_; }

 private:
  static constexpr std::size_t pool_entries = std::size_t{3} << 28;

  report& out_;
  lk::gpu on_;
  device_buffer<float> floats_ = allocate<float>(pool_entries);
  device_buffer<__nv_bfloat16> halves_ = allocate<__nv_bfloat16>(pool_entries);
  device_buffer<int> outputs_ = allocate<int>(std::size_t{2} * output_entries);
  std::vector<problem> problems_;
};

void time_top_k(sparse_cases& cases);
void time_any_chain(sparse_cases& cases);
void time_plain_top_k(sparse_cases& cases);
void time_pooling(sparse_cases& cases);
void time_tools(sparse_cases& cases);
void time_activation(sparse_cases& cases);

/// It comes last, since it leaves other scores in the pool.
void time_hard_rows(sparse_cases& cases);

}  // namespace bench
