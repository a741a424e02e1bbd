// What several families of stages share.
#pragma once

#include <cmath>
#include <llmkit/core/cut.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/stats.hpp>

namespace llmkit::detail {

inline bool is_a_number(float value) { return !std::isnan(value); }
inline bool is_finite(float value) { return std::isfinite(value); }
inline bool is_not_negative(float value) { return value >= 0; }

/// For a `base` of 0 or more. Under fast math `powf` gives NaN for 0 to the 0, and for 1 to infinity.
LLMKIT_HOST_DEVICE inline float power(float base, float exponent) {
  return exponent == 0 || base == 1 ? 1 : powf(base, exponent);
}

/// How far below the best score an entry may lie for its probability to reach `exp(logprob)`.
LLMKIT_HOST_DEVICE inline float depth_of(float logprob, const row_stats& row) {
  return row.max_logprob - logprob + static_cast<float>(slack);
}

}  // namespace llmkit::detail
