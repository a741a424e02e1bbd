// What a chain leaves of a single row, for answers that can be worked out on paper.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "support/checks.hpp"

namespace llmkit_test {

using ids = std::vector<int>;
using scores = std::vector<float>;

inline constexpr float inf = INFINITY;

/// The reference must allow the result too, so that a known answer checks both.
inline scores left_by(const std::vector<stage>& chain, const scores& row) {
  return check_against_reference(under_test(), {.rows = {row}, .chain = chain}).scores.at(0);
}

inline ids kept_by(const std::vector<stage>& chain, const scores& row) {
  ids kept;
  for (int id = 0; const float score : left_by(chain, row)) {
    if (score != -inf) kept.push_back(id);
    ++id;
  }
  return kept;
}

inline ids first(int count) {
  ids all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

inline scores logs_of(scores probabilities) {
  for (float& each : probabilities) each = std::log(each);
  return probabilities;
}

/// Whether they agree to five digits.
inline bool are_close(const scores& a, const scores& b) {
  const auto is_close = [](float x, float y) { return x == y || std::abs(x - y) < 1e-5f * (1 + std::abs(y)); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), is_close);
}

}  // namespace llmkit_test
