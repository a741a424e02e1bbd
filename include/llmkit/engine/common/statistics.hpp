// A row's statistics, from those of groups of its entries: tiles, or the entries of a shortlist one by one. Groups are
// added in fixed point, so no result depends on the team.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/stats.hpp>
#include <llmkit/engine/common/mass.hpp>

namespace llmkit::detail {

/// The count comes with either the entropy or the spread.
LLMKIT_HOST_DEVICE constexpr bool reads_spread(stats needs) {
  return has(needs, stats::spread) || (has(needs, stats::count) && !has(needs, stats::entropy));
}

struct measured {
  row_stats stats;
  mass total = 0;
};

/// Of a group, in units of the row's best entry.
struct group_mass {
  float weight = 0;
  float weighted_depth = 0;  ///< A depth is how far a score lies below the best.
  float count = 0;
};

/// Of a group. Both lengths are `shrunk`.
struct group_spread {
  float mean_depth = 0;
  float deviation = 0;
  float count = 0;
};

/// Keeps the sum of a tile's depths finite, whatever its scores are.
inline constexpr float shrink = 0x1p-12f;

LLMKIT_DETAIL_INLINE float shrunk_depth(float score, float best) { return multiply_add(score, -shrink, best * shrink); }

/// For a weighted depth. Deeper entries weigh 0, and this keeps the product from being NaN.
LLMKIT_DETAIL_INLINE float bounded_depth(float score, float best) { return smaller(difference(best, score), 128.0f); }

/// The power of two that takes a shrunk length to just below 1, so that its square neither overflows nor vanishes.
struct unit_scale {
  std::uint32_t exponent = 0;

  LLMKIT_DETAIL_INLINE explicit unit_scale(float length)
      : exponent(cuda::std::bit_cast<std::uint32_t>(length) >> 23 & 0xff) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE float factor() const { return cuda::std::bit_cast<float>((253 - exponent) << 23); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE float inverse() const { return cuda::std::bit_cast<float>((exponent + 1) << 23); }
};

/// Collective. `for_each(visit)` calls `visit(group_mass)` for this thread's groups. `row.stats.max` is set.
template <class Team, class ForEach>
LLMKIT_DETAIL_INLINE void measure_mass(const Team& team, bool with_entropy, ForEach for_each, measured& row) {
  mass weight = 0;
  mass weighted_depth = 0;
  int count = 0;
  for_each([&](group_mass group) {
    weight += to_mass(group.weight);
    weighted_depth += to_mass(group.weighted_depth);
    count += static_cast<int>(group.count);
  });
  row.total = team.sum(weight);
  // `logf` would be too rough under fast math for a row that is nearly certain.
  const float log_total =
      log1pf(static_cast<float>(row.total - smaller(row.total, unit_mass)) * (1 / static_cast<float>(unit_mass)));
  row.stats.max_logprob = -log_total;
  row.stats.log_sum = row.stats.max + log_total;
  if (!with_entropy) return;
  row.stats.entropy = log_total + static_cast<float>(team.sum(weighted_depth)) / static_cast<float>(row.total);
  row.stats.count = team.total(count);
}

/// Collective. `for_each(visit)` calls `visit(group_spread)` for this thread's groups. It runs three times, since the
/// variance is taken about the mean.
template <class Team, class ForEach>
LLMKIT_DETAIL_INLINE void measure_spread(const Team& team, ForEach for_each, measured& row) {
  float widest = 0;
  int own_count = 0;
  for_each([&](group_spread group) {
    widest = larger(widest, larger(group.mean_depth, group.deviation));
    own_count += static_cast<int>(group.count);
  });
  const unit_scale scale(score_of(team.max(make_key(widest, 0))));
  row.stats.count = team.total(own_count);

  const auto average = [&](auto term) {
    mass own = 0;
    for_each([&](group_spread group) { own += to_mass(group.count * term(group)); });
    return static_cast<float>(team.sum(own)) / static_cast<float>(row.stats.count) *
           (1 / static_cast<float>(unit_mass));
  };
  const float mean = average([&](group_spread group) { return group.mean_depth * scale.factor(); });
  const float variance = average([&](group_spread group) {
    const float between = multiply_add(group.mean_depth, scale.factor(), -mean);
    const float within = group.deviation * scale.factor();
    return multiply_add(between, between, product(within, within));
  });
  row.stats.mean = (row.stats.max * shrink - mean * scale.inverse()) * (1 / shrink);
  row.stats.deviation = sqrtf(variance) * scale.inverse() * (1 / shrink);
}

/// Collective. The sum of the scores that `for_each(visit)` hands to `visit(score, id)`, which it does twice.
template <class Team, class ForEach>
LLMKIT_DETAIL_INLINE float measure_sum(const Team& team, ForEach for_each) {
  constexpr float headroom = 4;  // the scale cannot take the largest floats below 1
  unit_scale scale(0);
  mass own = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round < 2; ++round) {  // the first finds the scale; as a loop, `for_each` is compiled once
    float widest = 0;
    own = 0;
    for_each([&](float score, int /*id*/) {
      widest = max_of_numbers(widest, fabsf(score));
      if (round == 1) own += to_mass(score * scale.factor() * (1 / headroom));
    });
    const auto widest_bits = cuda::std::bit_cast<std::uint32_t>(smaller(widest, FLT_MAX / headroom));
    scale = unit_scale(cuda::std::bit_cast<float>(team.max_word(widest_bits)));
  }

  const auto units = static_cast<float>(static_cast<std::int64_t>(team.sum(own)));
  return units * (headroom / static_cast<float>(unit_mass)) * scale.inverse();
}

/// Collective. What `needs` asks about entries that lie at hand, whose best score is `row.max`. `for_each(visit)` calls
/// `visit(score, id)` for this thread's live ones. Code is compiled for the `Possible` needs alone.
template <stats Possible, class Team, class ForEach>
LLMKIT_DETAIL_INLINE measured measure_entries(const Team& team, stats needs, row_stats row, ForEach for_each) {
  measured result{.stats = row};
  if (has(needs, stats::log_sum | stats::entropy)) {
    const auto groups = [&](auto visit) {
      for_each([&](float own, int /*id*/) {
        const float weight = relative_weight(own, row.max);
        visit(group_mass{weight, weight * bounded_depth(own, row.max), 1});
      });
    };
    measure_mass(team, has(Possible, stats::entropy) && has(needs, stats::entropy), groups, result);
  }
  if constexpr (has(Possible, stats::spread | stats::count)) {
    const auto groups = [&](auto visit) {
      for_each([&](float own, int /*id*/) { visit(group_spread{shrunk_depth(own, row.max), 0, 1}); });
    };
    if (reads_spread(needs)) measure_spread(team, groups, result);
  }
  if constexpr (has(Possible, stats::sum)) {
    if (has(needs, stats::sum)) result.stats.sum = measure_sum(team, for_each);
  }
  return result;
}

}  // namespace llmkit::detail
