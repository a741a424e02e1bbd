// Calls of `route` as plain data, and the checks that hold for all of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/checks.hpp"

namespace llmkit_test {

/// The widths for which a `narrow_chain` is compiled, and the one for a `router_chain`.
inline constexpr int few_experts = 24;
inline constexpr int some_experts = 200;
inline constexpr int v3_experts = 256;

struct route_case {
  test_case batch;
  int k = 1;
  lk::shared_experts shared = {};
};

struct routed {
  std::vector<std::vector<std::int64_t>> ids;
  matrix weights;
  std::vector<lk::row_status> status;
};

/// The outputs have gaps between their rows, and it checks that those stay as they are.
routed route(stored_case& stored, int k, lk::shared_experts shared = {});
routed route(backend& on, const route_case& call);

/// Describes the first bit that differs, or returns "".
std::string difference(const routed& a, const routed& b);

/// Runs the case, and checks its results and that it left the input and the stages' states alone.
routed check_against_reference(backend& on, const route_case& call, tally* count = nullptr);

/// The same for so many cases from `make`.
tally check_random_routes(backend& on, int cases, route_case (*make)(dice& random));

}  // namespace llmkit_test
