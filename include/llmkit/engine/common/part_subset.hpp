// Some of the entries of a thread's part of a tile.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// SSE2 has no shift that differs from lane to lane.
inline constexpr auto single_bits = [] {
  std::array<std::uint32_t, 32> bits{};
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = 1u << i;
  return bits;
}();

LLMKIT_DETAIL_INLINE std::uint32_t single_bit(int i) {
#if defined(__CUDA_ARCH__)
  return 1u << i;
#else
  return single_bits[static_cast<std::size_t>(i)];
#endif
}

/// One bit an entry. Building it is the only work for each entry, and a CPU vectorises that.
template <int Size>
class part_subset {
 public:
  template <class Test>
  LLMKIT_DETAIL_INLINE explicit part_subset(Test test) {
    if constexpr (Size < 32) {
      words_[0] = 0;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Size; ++i) {
        if (test(i)) words_[0] |= 1u << i;
      }
    } else {
      for (int w = 0; w < word_count; ++w) {
        std::uint32_t word = 0;
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < 32; ++i) word |= single_bit(i) & -static_cast<std::uint32_t>(test(32 * w + i));
        words_[w] = word;
      }
    }
  }

  /// The entries that are `lowest` or more. A GPU sums these bits as floats, which leaves its integer units, that are
  /// half as many, only the comparisons.
  LLMKIT_DETAIL_INLINE static part_subset at_least(const float (&scores)[Size], float lowest) {
#if defined(__CUDA_ARCH__)
    if constexpr (Size <= 16) {
      float sum = 0x1p23f;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Size; ++i)
        sum = __fmaf_rn(scores[i] >= lowest ? 1.0f : 0.0f, static_cast<float>(1 << i), sum);
      part_subset result = all();
      result.words_[0] &= __float_as_uint(sum);
      return result;
    }
#endif
    return part_subset([&](int i) { return scores[i] >= lowest; });
  }

  LLMKIT_DETAIL_INLINE static part_subset all() {
    return part_subset([](int /*i*/) { return true; });
  }

  /// Calls `visit(i, is_member)` on every entry.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_all(Visit visit) const {
    LLMKIT_DETAIL_UNROLL
    for (int w = 0; w < word_count; ++w) {
      const std::uint32_t word = words_[w];
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < (Size < 32 ? Size : 32); ++i) visit(32 * w + i, (word & single_bit(i)) != 0);
    }
  }

  /// Calls `visit(i)` on the members. It is compiled once, so `i` is not a constant.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each(Visit visit) const {
    for (int w = 0; w < word_count; ++w) {
      LLMKIT_DETAIL_NO_UNROLL
      for (std::uint32_t left = words_[w]; left != 0; left &= left - 1) visit((32 * w + lowest_bit(left)) & (Size - 1));
    }
  }

  template <class Test>
  LLMKIT_DETAIL_INLINE void keep_where(Test test) {
    const part_subset other(test);
    for (int w = 0; w < word_count; ++w) words_[w] &= other.words_[w];
  }

  LLMKIT_DETAIL_INLINE void set(int i, bool is_member) {
    std::uint32_t& word = words_[word_count == 1 ? 0 : i / 32];
    word = is_member ? word | single_bit(i % 32) : word & ~single_bit(i % 32);
  }

  LLMKIT_DETAIL_INLINE void remove(const part_subset& other) {
    for (int w = 0; w < word_count; ++w) words_[w] &= ~other.words_[w];
  }

  /// The bits of the entries from `32 * index` on.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t word(int index) const { return words_[index]; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t size() const {
    int count = 0;
    for (const std::uint32_t word : words_) count += cuda::std::popcount(word);
    return static_cast<std::uint32_t>(count);
  }

 private:
  static constexpr int word_count = (Size + 31) / 32;

  std::uint32_t words_[word_count];
};

}  // namespace llmkit::detail
