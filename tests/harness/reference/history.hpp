// What stages read out of a row's history.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>

namespace llmkit_test::reference {

using tokens = std::span<const std::int64_t>;

/// A token's occurrences.
struct weights {
  double largest = 0;
  double sum = 0;
};

std::unordered_map<std::int64_t, weights> weights_in(tokens past, int sustain, int decay);

/// For each token of `past`, the longest run that stands just before it and also ends `past`, short of any breaker.
/// It takes linear time.
std::unordered_map<std::int64_t, int> runs_in(tokens past, tokens breakers);

}  // namespace llmkit_test::reference
