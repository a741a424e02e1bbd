// Compares what `route` lists for a row with the reference.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "reference/row.hpp"

namespace llmkit_test::reference {

struct listing {
  std::span<const std::int64_t> ids;
  std::span<const float> weights;
  bool is_dead = false;
};

/// Describes the first fault, or returns "". `left` is what the chain leaves, however many entries that is.
std::string fault_in_listing(const row& left, const listing& got);

}  // namespace llmkit_test::reference
