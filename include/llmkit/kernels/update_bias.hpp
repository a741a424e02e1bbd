// `update_bias`'s kernel, of one block.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/engine/chain/step.hpp>
#include <llmkit/engine/common/sweep.hpp>

namespace llmkit::detail {

struct bias_work {
  static constexpr int max_threads = 256;

  /// The counts of the most experts then add up within 64 bits.
  static constexpr std::int64_t max_load = std::int64_t{1} << 41;

  id_view counts;
  param<float> rate;
  float* bias = nullptr;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int /*block*/, std::byte* /*memory*/) const {
    const auto count_of = [&](int expert) {
      return static_cast<std::uint64_t>(smaller(larger(counts[expert], std::int64_t{0}), max_load));
    };
    wait_for_previous_kernel();
    std::uint64_t total = 0;
    for_each_index(team, counts.size(), [&](int expert) { total += count_of(expert); });
    total = team.sum(total);
    const float step = rate[0];
    if (!std::isfinite(step)) return;
    for_each_index(team, counts.size(), [&](int expert) {
      const std::uint64_t if_all_alike = count_of(expert) * static_cast<std::uint64_t>(counts.size());
      if (if_all_alike != total) bias[expert] += if_all_alike < total ? step : -step;
    });
  }
};

}  // namespace llmkit::detail
