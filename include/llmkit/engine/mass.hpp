// Probability mass in fixed point. Integer sums do not depend on their order, so neither does any cut.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/cut.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

using mass = std::uint64_t;

/// The mass of a row's best entry. The widest row adds up to 2^62.
inline constexpr mass unit_mass = mass{1} << 40;

/// `weight` is in units of the best entry.
LLMKIT_DETAIL_INLINE mass to_mass(float weight) {
  return static_cast<mass>(static_cast<std::int64_t>(weight * static_cast<float>(unit_mass)));
}

LLMKIT_DETAIL_INLINE mass mass_of(float score, float best) { return to_mass(relative_weight(score, best)); }

/// How far a sum that was partly added in floats may lie from the sum of its entries' masses.
LLMKIT_DETAIL_INLINE mass rounding_allowance(mass sum) { return (sum >> 16) + max_width; }

/// `ln(sum(exp(score - best)))`, from a row's mass.
LLMKIT_DETAIL_INLINE float log_of(mass total) {
  return fast_log(static_cast<float>(total) * (1 / static_cast<float>(unit_mass)));
}

/// A mass cut's crossing entry is the first with which the running sum reaches this.
LLMKIT_DETAIL_INLINE mass crossing_mass(const cut_request& request, mass total) {
  const double give = request.crossing_entry == crossing::keep ? 1 - slack : 1 + slack;
  return static_cast<mass>(static_cast<double>(total) * request.value * give) + 1;
}

}  // namespace llmkit::detail
