// Probability mass in fixed point. Integer sums do not depend on their order, so neither does any cut.
#pragma once

#include <cstdint>
#include <llmkit/core/cut.hpp>
#include <llmkit/core/keys.hpp>

namespace llmkit::detail {

using mass = std::uint64_t;

/// The mass of a row's best entry. The widest row adds up to 2^62.
inline constexpr mass unit_mass = mass{1} << 40;

/// `weight` is in units of the best entry.
LLMKIT_DETAIL_INLINE mass to_mass(float weight) {
  return static_cast<mass>(static_cast<std::int64_t>(weight * static_cast<float>(unit_mass)));
}

LLMKIT_DETAIL_INLINE mass mass_of(float score, float best) { return to_mass(relative_weight(score, best)); }

/// Adds to a 64-bit sum that a team shares. Shared memory has no atomic for all of it.
template <class Team>
LLMKIT_DETAIL_INLINE void add_in_halves(const Team& team, std::uint32_t& low_half, std::uint32_t& high_half,
                                        std::uint64_t amount) {
  const auto low = static_cast<std::uint32_t>(amount);
  const bool carries = low != 0 && team.fetch_add(low_half, low) > ~low;
  const std::uint32_t high = static_cast<std::uint32_t>(amount >> 32) + (carries ? 1 : 0);
  if (high != 0) team.fetch_add(high_half, high);
}

/// How far a sum that was partly added in floats may lie from the sum of its entries' masses.
LLMKIT_DETAIL_INLINE mass rounding_allowance(mass sum) { return (sum >> 16) + max_width; }

/// `ln(sum(exp(score - best)))`, from a row's mass.
LLMKIT_DETAIL_INLINE float log_of(mass total) {
  return fast_log(static_cast<float>(total) * (1 / static_cast<float>(unit_mass)));
}

/// Turns a row's scores into log-probabilities.
struct softmax_scale {
  float best = removed;
  float log_total = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE float logprob_of(float score) const {
    return score == removed ? removed : score - best - log_total;
  }
};

/// A mass cut's crossing entry is the first with which the running sum reaches this.
LLMKIT_DETAIL_INLINE mass crossing_mass(const cut_request& request, mass total) {
  const double give = request.crossing_entry == crossing::keep ? 1 - slack : 1 + slack;
  return static_cast<mass>(static_cast<double>(total) * request.value * give) + 1;
}

/// What a mass cut keeps of a row's total.
struct mass_goal {
  mass target = 0;  ///< Its `crossing_mass`.
  mass spare = 0;   ///< Entries that weigh less than this together are not needed, however the sums round.
};

LLMKIT_DETAIL_INLINE mass_goal mass_goal_of(const cut_request& request, mass total) {
  const mass target = crossing_mass(request, total);
  return {target, total - smaller(total, target + 2 * rounding_allowance(total))};
}

}  // namespace llmkit::detail
