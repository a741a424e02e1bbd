// A warp's product of two small matrices of 8-bit integers.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>

namespace llmkit::detail {

/// Collective. Adds the product of `a`, 16 x 32, and `b`, 32 x 8, to `sums`. The lanes hold them as PTX's
/// `mma.m16n8k32` has it. With `g = lane / 4` and `t = lane % 4`:
///
/// - `a[i]` is row `g + 8 (i % 2)` at the four inner indices from `4 t + 16 (i / 2)`.
/// - `b0` and `b1` are column `g` at those from `4 t` and from `4 t + 16`.
/// - `sums[i]` is row `g + 8 (i / 2)`, column `2 t + i % 2`.
template <class Warp>
LLMKIT_DETAIL_INLINE void add_product([[maybe_unused]] const Warp& warp, const std::uint32_t (&a)[4], std::uint32_t b0,
                                      std::uint32_t b1, std::int32_t (&sums)[4]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#elif defined(__CUDA_ARCH__)
  LLMKIT_DETAIL_UNROLL
  for (int i = 0; i < 4; ++i) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])
                 : "r"(a[i]), "r"(i < 2 ? b0 : b1));
  }
#else
  const int lane = warp.thread_rank();
  for (int quad = 0; quad < 8; ++quad) {
    const int t = quad % 4;
    const std::uint32_t* half = quad < 4 ? a : a + 2;
    const std::uint32_t own_b = quad < 4 ? b0 : b1;
    const std::uint32_t rows[] = {warp.of_lane(half[0], lane / 4 * 4 + t), warp.of_lane(half[1], lane / 4 * 4 + t)};
    const std::uint32_t columns[] = {warp.of_lane(own_b, lane % 4 * 8 + t), warp.of_lane(own_b, lane % 4 * 8 + 4 + t)};
    for (int i = 0; i < 4; ++i) {
      for (int shift = 0; shift < 32; shift += 8)
        sums[i] += static_cast<std::int8_t>(rows[i / 2] >> shift) * static_cast<std::int8_t>(columns[i % 2] >> shift);
    }
  }
#endif
}

}  // namespace llmkit::detail
