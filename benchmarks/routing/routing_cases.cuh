// Times cases at several numbers of tokens, and prints them as Markdown tables.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <llmkit/routing.hpp>
#include <string>
#include <utility>
#include <vector>

#include "gate.cuh"

namespace bench {

class report {
 public:
  /// Enqueues one step's work, for a step from 0 to `calls_per_graph - 1`.
  using step_work = std::function<void(lk::gpu& on, int tokens, int step)>;

  /// Gives the most microseconds that a case may take, or 0, from the time of what it is compared with.
  using target = std::function<float(std::size_t column, float compared)>;

  static target at_most(std::vector<float> figures) {
    return [figures = std::move(figures)](std::size_t column, float /*compared*/) { return figures.at(column); };
  }

  report() : on_(new_stream()) {
    check(cudaGetDeviceProperties(&device_, 0));
    std::printf("%s. Microseconds a call; * marks a missed target.\n", device_.name);
  }

  /// `brackets` says what the figures in brackets are.
  void start_table(const char* brackets, std::vector<int> tokens) {
    tokens_ = std::move(tokens);
    std::printf("\n| Case (%s) |", brackets);
    for (const int count : tokens_) std::printf(" %d tokens |", count);
    std::printf("\n|---|");
    for (std::size_t i = 0; i < tokens_.size(); ++i) std::printf("---|");
    std::printf("\n");
  }

  void time(const std::string& name, const step_work& work, const step_work& compared = {}, const target& most = {}) {
    std::printf("| %s |", name.c_str());
    for (std::size_t column = 0; column < tokens_.size(); ++column) {
      const float taken = measure(work, tokens_[column]);
      const float other = compared ? measure(compared, tokens_[column]) : 0;
      const float limit = most ? most(column, other) : 0;
      const bool missed = limit > 0 && taken > limit;
      misses_ += missed ? 1 : 0;
      std::printf(" %.2f%s", taken, missed ? "*" : "");
      if (compared) std::printf(" (%.2f", other);
      if (limit > 0) std::printf("%s%.1f", compared ? ", " : " (", limit);
      std::printf("%s |", compared || limit > 0 ? ")" : "");
    }
    std::printf("\n");
    (void)std::fflush(stdout);
  }

  /// Beside a kernel that only reads the logits.
  template <int Experts, class T>
  void time_router(const std::string& name, const gate<Experts, T>& in, const auto& chain, const target& most = {}) {
    const auto floor = [&](lk::gpu& on, int tokens, int step) {
      read_once(on.stream(), device_.multiProcessorCount, in.logits(tokens, step).data_handle(),
                sizeof(T) * tokens * Experts, sink_.get());
    };
    time(name, [&](lk::gpu& on, int tokens, int step) { in.route(on, chain, tokens, step); }, floor, most);
  }

  [[nodiscard]] int misses() const { return misses_; }

 private:
  float measure(const step_work& work, int tokens) {
    work(on_, tokens, 0);  // sets the scratch aside before the capture
    return microseconds(on_.stream(), [&](int step) { work(on_, tokens, step); });
  }

  lk::gpu on_;
  cudaDeviceProp device_{};
  device_buffer<std::uint32_t> sink_ = allocate<std::uint32_t>(1);
  std::vector<int> tokens_;
  int misses_ = 0;
};

void time_presets(report& cases);
void time_dynamic_routers(report& cases);
void time_grouping(report& cases);
void time_moves(report& cases);

}  // namespace bench
