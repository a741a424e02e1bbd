// What a stage may ask about a row.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/config.hpp>

namespace llmkit {

/// Of the row that the stages before left. Only live entries count.
struct row_stats {
  int index = 0;            ///< The row's number in the batch.
  float max = NAN;          ///< The best score.
  float log_sum = NAN;      ///< `ln(sum(exp(score)))`, so that `score - log_sum` is a log-probability.
  float max_logprob = NAN;  ///< `max - log_sum`, which loses no precision beside a large `max`.
  float entropy = NAN;      ///< In nats.
  int count = 0;
  float mean = NAN;
  float deviation = NAN;  ///< The population's standard deviation.
  float sum = NAN;        ///< Of the scores themselves.
};

/// The statistics that a stage reads, as a set of flags; by default all of them. The others mean nothing.
enum class stats : std::uint32_t {
  none = 0,
  max = 1,
  log_sum = 2,  ///< And `max_logprob`.
  entropy = 4,  ///< And all of `log_sum`.
  count = 8,
  spread = 16,  ///< `mean` and `deviation`.
  sum = 32,
  all = 63,
};

LLMKIT_HOST_DEVICE constexpr stats operator|(stats a, stats b) {
  return static_cast<stats>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}

/// Whether `needs` holds any of `flags`.
LLMKIT_HOST_DEVICE constexpr bool has(stats needs, stats flags) {
  return (static_cast<std::uint32_t>(needs) & static_cast<std::uint32_t>(flags)) != 0;
}

}  // namespace llmkit
