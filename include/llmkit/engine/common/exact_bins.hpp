// Parts scores into bins whose borders are known exactly.
#pragma once

#include <cmath>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/key_range.hpp>

namespace llmkit::detail {

/// Bins of equal width in score, from the highest down. The first takes all that lies above it. The
/// width is a power of two and the borders are its multiples, so no rounding decides a score's bin.
template <int Bins>
class exact_bins {
 public:
  exact_bins() = default;

  /// The inner bins cover the scores from `low` to `high`, and reach further up if they are wider than they need be.
  LLMKIT_DETAIL_INLINE exact_bins(float low, float high) {
    low = bounded(low);
    const float wanted = (bounded(high) - low) * (1.0f / (Bins - 3));
    const float least = max_of_numbers(fabsf(low) * 0x1p-21f, 0x1p-100f);  // so that a float can number the borders
    const std::uint32_t width = (to_bits(max_of_numbers(wanted, least)) + 0x7fffff) & 0x7f800000;
    width_ = cuda::std::bit_cast<float>(width);
    per_unit_ = cuda::std::bit_cast<float>(0x7f000000 - width);
    top_ = floorf(low * per_unit_) + (Bins - 2);
    if (top_ == 0) top_ = 1;  // so that no depth in `of` is subnormal, which fast math would flush
  }

  /// For a clean score. It is `Bins` for one below the last bin.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int of(float score) const {
#if defined(__CUDA_ARCH__)
    constexpr float rounder = 0x1p23f;  // adding it leaves an integer in the low bits
    const float depth = __saturatef(__fmaf_ru(score, per_unit_ * (-1.0f / Bins), top_ * (1.0f / Bins)));
    return static_cast<int>(to_bits(__fmaf_ru(depth, Bins, rounder)) - to_bits(rounder));
#else
    const double bin = top_ - std::floor(static_cast<double>(score) * per_unit_);
    return static_cast<int>(smaller<double>(larger(bin, 0.0), Bins));
#endif
  }

  /// For keys, the last bin takes all that lies below it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int of(key entry) const { return smaller(of(score_of(entry)), Bins - 1); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float lowest_in(int bin) const {
    return product(top_ - static_cast<float>(bin), width_);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range_of(int bin) const {
    return {bin == Bins - 1 ? 0 : lowest_key_in(bin), bin == 0 ? end_of_keys : lowest_key_in(bin - 1)};
  }

 private:
  LLMKIT_DETAIL_INLINE static std::uint32_t to_bits(float value) { return cuda::std::bit_cast<std::uint32_t>(value); }

  /// Keeps every border finite, and every factor normal.
  LLMKIT_DETAIL_INLINE static float bounded(float score) {
    return min_of_numbers(max_of_numbers(score, -0x1p110f), 0x1p110f);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key lowest_key_in(int bin) const { return make_key(lowest_in(bin), last_id); }

  float width_;
  float per_unit_;
  float top_;  ///< The lower border of the first bin, in widths.
};

}  // namespace llmkit::detail
