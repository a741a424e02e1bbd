// Calls of `group_by_expert` as plain data, and their right answers.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <vector>

#include "backend/backend.hpp"
#include "support/dice.hpp"

namespace llmkit_test {

using integers = std::vector<std::int64_t>;

struct group_case {
  integers ids = {};  ///< Token after token.
  int k = 1;
  int experts = 1;
  int block = 1;
  std::optional<integers> expert_map = {};
  int capacity = INT32_MAX;
  bool wide = false;  ///< Whether all arrays have 64 bits.
  int gap = 0;        ///< Between the rows of `ids`.

  [[nodiscard]] int tokens() const { return static_cast<int>(ids.size()) / k; }

  friend std::ostream& operator<<(std::ostream& out, const group_case& self);
};

/// The members of `lk::grouping_outputs`.
struct grouped {
  integers offsets, slots, places, aligned_slots, aligned_places, block_experts, padded_total, counts;
  float overload = 0;
};

/// Bit `i` of `wanted` asks for the `i`-th output. The others come back `unwritten`.
grouped group(backend& on, const group_case& call, unsigned wanted = ~0u);

/// Checks each wanted output against a plain loop.
grouped check_grouping(backend& on, const group_case& call, unsigned wanted = ~0u);

group_case random_grouping(dice& random, int most_slots);

/// A few cases that between them reach every path, for runs that are too slow for many.
std::vector<group_case> grouping_tour();

}  // namespace llmkit_test
