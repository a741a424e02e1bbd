// Runs one case at each batch size, and prints it as a line of a Markdown table, beside its floor and its target.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <llmkit/llmkit.hpp>
#include <map>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "device_buffer.cuh"
#include "row_shapes.cuh"
#include "timer.cuh"

namespace bench {

inline constexpr std::array batches{1, 64, 256, 1024};

inline constexpr int most_rows = batches.back();
inline constexpr int vocabulary = 128256;

/// Microseconds for each of `batches`; 0 where there is no target.
using figures = std::array<float, batches.size()>;

/// A target that follows from the slowest of some earlier cases, as measured in this run.
struct relative_target {
  std::vector<std::string> cases = {};
  float times = 1;
  float plus = 0;
};

struct workload {
  std::string name = {};
  figures at_most = {};
  shape rows = shape::peaked;
  int width = vocabulary;
  relative_target relative = {};
  figures times_the_floor = {};  ///< A target in place of `at_most`.
  int rows_each = 1;             ///< Of logits, for each sequence of a batch.
};

class table {
 public:
  /// Enqueues work on the logits of one step, from 0 to `calls_per_graph - 1`.
  template <class T>
  using step_work = std::function<void(llmkit::gpu& on, const llmkit::row_span<T>& logits, int step)>;

  /// Runs the cases whose name contains `only`. A 0 in `forced` leaves that part of the launch shape to the library.
  table(std::string only, llmkit::detail::launch_shape forced, real_rows real)
      : only_(std::move(only)), real_(real), on_(new_stream()) {
    llmkit::detail::executor<llmkit::gpu>::force_shape(on_, forced);
    check(cudaGetDeviceProperties(&device_, 0));
    std::printf("%s. Microseconds a call (read-once floor, target); * marks a missed target.\n\n| Case |",
                device_.name);
    for (const int batch : batches) std::printf(" batch %d |", batch);
    std::printf("\n|---|");
    for (std::size_t i = 0; i < batches.size(); ++i) std::printf("---|");
    std::printf("\n");
  }

  /// Times `call`, after `prepare` has seen every step. Both are kept, in case a later target needs this case.
  template <class T = float>
  void time(const workload& work, const std::type_identity_t<step_work<T>>& call,
            const std::type_identity_t<step_work<T>>& prepare = {}) {
    cases_[work.name] = {work, [=, this](int batch) { return measure<T>(work, batch, call, prepare); }};
    if (work.name.find(only_) == std::string::npos) return;
    for (const std::string& name : work.relative.cases) run_once(cases_.at(name));
    run_once(cases_.at(work.name));
  }

  [[nodiscard]] int misses() const { return misses_; }

 private:
  struct timing {
    float taken = 0;
    float floor = 0;
  };

  struct timed_case {
    workload work = {};
    std::function<timing(int batch)> measure = {};
    figures taken = {};
    bool has_run = false;
  };

  /// Far more than any L2 cache, so that large batches come from DRAM.
  static constexpr std::size_t pool_bytes = std::size_t{2200} << 20;

  [[nodiscard]] float target_of(const workload& work, std::size_t column, float floor) const {
    if (work.times_the_floor[column] > 0) return std::round(10 * work.times_the_floor[column] * floor) / 10;
    if (work.relative.cases.empty()) return work.at_most[column];
    float slowest = 0;
    for (const std::string& name : work.relative.cases) slowest = std::max(slowest, cases_.at(name).taken[column]);
    return work.relative.times * slowest + work.relative.plus;
  }

  void run_once(timed_case& entry) {
    if (std::exchange(entry.has_run, true)) return;
    std::printf("| %s |", entry.work.name.c_str());
    for (std::size_t i = 0; i < batches.size(); ++i) {
      const auto [taken, floor] = entry.measure(batches[i] * entry.work.rows_each);
      const float target = target_of(entry.work, i, floor);
      const bool missed = target > 0 && taken > target;
      entry.taken[i] = taken;
      misses_ += missed ? 1 : 0;
      std::printf(" %.1f%s (%.1f", taken, missed ? "*" : "", floor);
      if (target > 0) std::printf(entry.work.relative.cases.empty() ? ", %g" : ", %.1f", target);
      std::printf(") |");
    }
    std::printf("\n");
    (void)std::fflush(stdout);
  }

  template <class T>
  timing measure(const workload& work, int batch, const step_work<T>& call, const step_work<T>& prepare) {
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
    for (int i = 0; prepare && i < calls_per_graph; ++i) prepare(on_, llmkit::rows(buffer(i), batch, work.width), i);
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
  std::map<std::string, timed_case> cases_;
  int misses_ = 0;
};

}  // namespace bench
