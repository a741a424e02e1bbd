// Times cases at several numbers of tokens.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/routing.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gate.cuh"
#include "report.hpp"

namespace bench {

inline constexpr int most_moved_tokens = 4096;

class routing_cases {
 public:
  /// Enqueues one step's work, for a step from 0 to `calls_per_graph - 1`.
  using step_work = std::function<void(lk::gpu& on, int tokens, int step)>;

  /// Gives the most microseconds that a case may take, or 0, from the time of what it is compared with.
  using target = std::function<double(int tokens, double compared)>;

  static target at_most(std::map<int, double> by_tokens) {
    return [figures = std::move(by_tokens)](int tokens, double /*compared*/) {
      return figures.contains(tokens) ? figures.at(tokens) : 0;
    };
  }

  struct workload {
    std::string name = {};
    problem size = {};  ///< But for its rows.
    double bytes_a_token = 0;
    target most = {};
  };

  explicit routing_cases(report& out) : out_(out), on_(new_stream()) {}

  void start_table(const std::string& compared_with, std::vector<int> tokens) {
    tokens_ = std::move(tokens);
    table_layout layout{.compared_with = compared_with, .decimals = 2};
    for (const int count : tokens_)
      layout.columns.push_back(std::to_string(count) + (count == 1 ? " token" : " tokens"));
    out_.start_table(layout);
  }

  void time(const workload& load, const step_work& work, const step_work& compared = {}) {
    out_.line(load.name, [&](std::size_t column) {
      const int tokens = tokens_[column];
      timing cell{.size = {tokens, load.size.width, load.size.k},
                  .taken = measure(work, tokens),
                  .compared = compared ? measure(compared, tokens) : 0,
                  .bytes = load.bytes_a_token * tokens};
      if (load.most) cell.target = load.most(tokens, cell.compared);
      return cell;
    });
  }

  /// Beside a kernel that only reads the logits.
  template <int Experts, class T>
  void time_router(const std::string& name, const gate<Experts, T>& in, const auto& chain, const target& most = {}) {
    const auto floor = [&](lk::gpu& on, int tokens, int step) {
      read_once(on.stream(), in.logits(tokens, step).data_handle(), sizeof(T) * tokens * Experts, sink_.get());
    };
    const auto route = [&](lk::gpu& on, int tokens, int step) { in.route(on, chain, tokens, step); };
    time({name, {.width = Experts, .k = in.k()}, sizeof(T) * Experts, most}, route, floor);
  }

 private:
  float measure(const step_work& work, int tokens) {
    work(on_, tokens, 0);  // sets the scratch aside before the capture
    return microseconds(on_.stream(), [&](int step) { work(on_, tokens, step); });
  }

  report& out_;
  lk::gpu on_;
  device_buffer<std::uint32_t> sink_ = allocate<std::uint32_t>(1);
  std::vector<int> tokens_;
};

void time_presets(routing_cases& cases);
void time_dynamic_routers(routing_cases& cases);
void time_routers_of_configs(routing_cases& cases);
void time_grouping(routing_cases& cases);
void time_moves(routing_cases& cases);

}  // namespace bench
