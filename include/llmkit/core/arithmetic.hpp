// Float arithmetic that is one or two instructions on a GPU, and rounds alike with and without fast math.
#pragma once

#include <cmath>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/config.hpp>

namespace llmkit::detail {

/// `exp(x)` for `x <= 0`, within a few units in the last place near 0. It is 1 at 0, and 0 below about -87.
LLMKIT_DETAIL_INLINE float fast_exp(float x) {
  const float power = x * 1.44269504f;
#if defined(__CUDA_ARCH__)
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
#else
  constexpr float rounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
  const float shifted = power + rounder;
  const float f = power - (shifted - rounder);
  const float tail = 9.6181291e-3f + f * (1.3333558e-3f + f * (1.5403530e-4f + f * 1.5252734e-5f));
  const float two_to_f = 1 + f * (0.69314718f + f * (0.24022651f + f * (5.5504109e-2f + f * tail)));
  const auto bits = cuda::std::bit_cast<std::uint32_t>(two_to_f) + (cuda::std::bit_cast<std::uint32_t>(shifted) << 23);
  return cuda::std::bit_cast<float>(bits & -static_cast<std::uint32_t>(power > -125));
#endif
}

/// `ln(x)` for a normal `x`, within 2e-6 or a few units in the last place.
LLMKIT_DETAIL_INLINE float fast_log(float x) {
#if defined(__CUDA_ARCH__)
  float result;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return __fmul_rn(result, 0.69314718f);  // never fused, so that every caller gets the same bits
#else
  return std::log(x);
#endif
}

/// At most 0.06 below `ln(x)`, and at most 2e-5 above. A CPU reads it off the bits, which vectorises.
LLMKIT_DETAIL_INLINE float log_at_least(float x) {
#if defined(__CUDA_ARCH__)
  return fast_log(x);
#else
  return static_cast<float>(cuda::std::bit_cast<std::int32_t>(x) - 0x3f800000) * (0.69314718f * 0x1p-23f);
#endif
}

LLMKIT_DETAIL_INLINE float zero_unless(bool condition, float value) {
#if defined(__CUDA_ARCH__)
  return condition ? value : 0;
#else
  // A select would move the work for `value` behind a branch.
  return cuda::std::bit_cast<float>(cuda::std::bit_cast<std::uint32_t>(value) & -static_cast<std::uint32_t>(condition));
#endif
}

/// `a / b` to two units in the last place.
LLMKIT_DETAIL_INLINE float rough_quotient(float a, float b) {
#if defined(__CUDA_ARCH__)
  return __fdividef(a, b);
#else
  return a / b;
#endif
}

/// `a - b`, never fused with a product that made `a`: a map's result must round alike wherever it is used.
LLMKIT_DETAIL_INLINE float difference(float a, float b) {
#if defined(__CUDA_ARCH__)
  return __fsub_rn(a, b);
#else
  return a - b;
#endif
}

/// `a * b`, never fused with a sum, for the same reason.
LLMKIT_DETAIL_INLINE float product(float a, float b) {
#if defined(__CUDA_ARCH__)
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

/// `a * b + c`, fused on a GPU in every place alike.
LLMKIT_DETAIL_INLINE float multiply_add(float a, float b, float c) {
#if defined(__CUDA_ARCH__)
  return __fmaf_rn(a, b, c);
#else
  return a * b + c;
#endif
}

/// `exp(score - best)` for a score that need not be clean: 0 for NaN, and at most 1.
LLMKIT_DETAIL_INLINE float relative_weight(float score, float best) {
#if defined(__CUDA_ARCH__)
  return __saturatef(fast_exp(difference(score, best)));
#else
  const float below = score - best;
  return fast_exp(zero_unless(!(below > 0), below));
#endif
}

/// How many times too large `weight_at_most` can be.
inline constexpr float weight_excess = 1.0625f;

/// Bounds `relative_weight` to within rounding, by the chords of the exponential between powers of two.
LLMKIT_DETAIL_INLINE float weight_at_most(float score, float best) {
  const float below = score - best;
  const float power = zero_unless(below > -87, zero_unless(below < 0, below) * 1.44269504f + 127);
  return cuda::std::bit_cast<float>(static_cast<std::int32_t>(power * 0x1p23f));
}

/// The larger of two floats, or NaN if either is NaN.
LLMKIT_DETAIL_INLINE float max_or_nan(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a > b || std::isnan(a) ? a : b;
#endif
}

LLMKIT_DETAIL_INLINE bool is_either_nan(float a, float b) {
#if defined(__CUDA_ARCH__)
  int result;
  asm("set.nan.s32.f32 %0, %1, %2;" : "=r"(result) : "f"(a), "f"(b));
  return result != 0;
#else
  return std::isunordered(a, b);
#endif
}

/// 1 if `a > b`, or if they are equal and `wins_tie`; else 0.
LLMKIT_DETAIL_INLINE float one_if_greater(float a, float b, bool wins_tie) {
#if defined(__CUDA_ARCH__)
  float result;
  asm("{ .reg .pred tie; setp.ne.s32 tie, %3, 0; setp.eq.and.f32 tie, %1, %2, tie; set.gt.or.f32.f32 %0, %1, %2, tie; }"
      : "=f"(result)
      : "f"(a), "f"(b), "r"(static_cast<int>(wins_tie)));
  return result;
#else
  return (a > b) | ((a == b) & wins_tie) ? 1.0f : 0.0f;
#endif
}

/// The larger of two floats that are not NaN.
LLMKIT_DETAIL_INLINE float max_of_numbers(float a, float b) {
#if defined(__CUDA_ARCH__)
  return fmaxf(a, b);
#else
  return a > b ? a : b;
#endif
}

/// The smaller, or `b` if `a` is NaN.
LLMKIT_DETAIL_INLINE float min_of_numbers(float a, float b) {
#if defined(__CUDA_ARCH__)
  return fminf(a, b);
#else
  return a < b ? a : b;
#endif
}

/// `1 / x` to one unit in the last place, for a normal `x` or infinity.
LLMKIT_DETAIL_INLINE float fast_reciprocal(float x) {
#if defined(__CUDA_ARCH__)
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
#else
  return 1 / x;
#endif
}

/// `sqrt(x)` to one unit in the last place, for a normal `x` or 0.
LLMKIT_DETAIL_INLINE float fast_sqrt(float x) {
#if defined(__CUDA_ARCH__)
  float result;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
#else
  return std::sqrt(x);
#endif
}

/// `1 / (1 + exp(-x))`. On a GPU it is 0 below about -87.
LLMKIT_DETAIL_INLINE float logistic(float x) {
#if defined(__CUDA_ARCH__)
  return fast_reciprocal(1 + fast_exp(-x));  // here `fast_exp` takes any argument
#else
  return 1 / (1 + std::exp(-x));
#endif
}

}  // namespace llmkit::detail
