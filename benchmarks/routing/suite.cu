// Routers, and the steps from there to a layer's output.
#include <iostream>

#include "routing_cases.cuh"
#include "suite.hpp"

namespace bench {
namespace {

void run(report& out, const options& chosen) {
  const auto tokens_or = [&](const std::vector<int>& usual) { return chosen.rows_or(usual, most_tokens, "routing"); };
  routing_cases cases(out);
  cases.start_table("read-once floor", tokens_or({1, 1024, 4096, 16384}));
  time_presets(cases);
  time_dynamic_routers(cases);
  cases.start_table("a preset of its size", tokens_or({1, 1024, 4096, 16384}));
  time_routers_of_configs(cases);
  cases.start_table("", tokens_or({1, 128, 1024, 8192, 16384}));
  time_grouping(cases);

  std::vector<int> moved = tokens_or({1, 128, 4096});
  const bool drops_some = std::erase_if(moved, [](int tokens) { return tokens > most_moved_tokens; }) > 0;
  if (drops_some && !out.is_timing())
    std::cerr << "Moves of rows are timed up to " << most_moved_tokens << " tokens.\n";
  cases.start_table("a copy that moves as many bytes", moved);
  time_moves(cases);
}

const register_suite registered({"routing", true, run});

}  // namespace
}  // namespace bench
