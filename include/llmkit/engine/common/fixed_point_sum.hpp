// The amounts of an id's mentions as integers, which atomics can compare and add in any order.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/touch.hpp>

namespace llmkit::detail {

/// Orders by magnitude, with NaN last, and then by sign. It is never 0.
LLMKIT_DETAIL_INLINE std::uint32_t peak_of(float amount) {
  return cuda::std::rotl(cuda::std::bit_cast<std::uint32_t>(std::isnan(amount) ? NAN : amount), 1) + 1;
}

LLMKIT_DETAIL_INLINE float amount_of(std::uint32_t peak) {
  return cuda::std::bit_cast<float>(cuda::std::rotr(peak - 1, 1));
}

/// No amount has more than 2^32 units, so that any number of them that an `int` can count fits the sum.
LLMKIT_DETAIL_INLINE int unit_exponent(float largest) {
  return static_cast<int>(cuda::std::bit_cast<std::uint32_t>(largest) >> 23 & 0xff) - 126 - 32;
}

LLMKIT_DETAIL_INLINE double power_of_two(int exponent) {
  return cuda::std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52);
}

/// `amount` in fixed point, for an id whose largest amount has this `peak`.
LLMKIT_DETAIL_INLINE std::uint64_t units_of(float amount, std::uint32_t peak) {
  const float largest = amount_of(peak);
  if (!(fabsf(largest) <= FLT_MAX)) return 0;
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(rint(amount * power_of_two(-unit_exponent(largest)))));
}

/// From the halves of a sum of `units_of`.
LLMKIT_DETAIL_INLINE tally tally_of(std::uint32_t peak, std::uint32_t low, std::uint32_t high) {
  const float largest = amount_of(peak);
  if (!(fabsf(largest) <= FLT_MAX)) return {largest, largest};
  const auto units = static_cast<std::int64_t>(std::uint64_t{high} << 32 | low);
  return {largest, static_cast<float>(static_cast<double>(units) * power_of_two(unit_exponent(largest)))};
}

}  // namespace llmkit::detail
