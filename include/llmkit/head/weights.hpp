// Reads the caller's weights and bias.
#pragma once

#include <cstdint>
#include <llmkit/core/rows.hpp>
#include <llmkit/engine/common/tile_load.hpp>

namespace llmkit::detail {

/// `Size` adjacent weights of a token, as bits. Those past its end are zero. Nothing waits for the loads until `[]`.
template <class T, int Size>
class weight_run {
  static constexpr int per_word = 4 / static_cast<int>(sizeof(T));
  static constexpr int per_vector = 4 * per_word;

 public:
  /// `Whole` says that the run lies within the row, and starts on 16 bytes unless a CPU reads it.
  template <bool Whole>
  LLMKIT_DETAIL_INLINE void load(const T* row, int first, [[maybe_unused]] int depth) {
    if constexpr (Whole) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Size; i += per_vector)
        load_vector<address_space::global, true>(row + first + i, words_ + i / per_word);
    } else {
      clear();
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Size; ++i) {
        const std::uint32_t bits = first + i < depth ? load_bits<address_space::global>(row + first + i) : 0;
        words_[i / per_word] |= bits << 16 * (i % per_word);
      }
    }
  }

  LLMKIT_DETAIL_INLINE void clear() {
    LLMKIT_DETAIL_UNROLL
    for (std::uint32_t& word : words_) word = 0;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float operator[](int i) const {
    return widen<T>(words_[i / per_word] >> 16 * (i % per_word));
  }

 private:
  std::uint32_t words_[Size / per_word];
};

template <class T>
LLMKIT_DETAIL_INLINE float value_at(const T* values, int i) {
  return widen<T>(load_bits(values + i));
}

struct alignas(16) float_quad {
  float values[4];

  LLMKIT_DETAIL_INLINE float& operator[](int i) { return values[i]; }
  LLMKIT_DETAIL_INLINE float operator[](int i) const { return values[i]; }
};

/// `first` is aligned to 16 bytes.
LLMKIT_DETAIL_INLINE float_quad quad_at(const float* first) {
  std::uint32_t words[4];
  load_vector<address_space::global, false>(first, words);
  return {widen<float>(words[0]), widen<float>(words[1]), widen<float>(words[2]), widen<float>(words[3])};
}

/// Four adjacent values of a row with any alignment, and zeros past its end. No load waits for another.
template <class T>
LLMKIT_DETAIL_INLINE float_quad widened_quad(const T* row, int first, int width) {
  float_quad own;
  LLMKIT_DETAIL_UNROLL
  for (int i = 0; i < 4; ++i) own[i] = zero_unless(first + i < width, value_at(row, smaller(first + i, width - 1)));
  return own;
}

/// A value of any score type for each token, or none.
class token_bias {
 public:
  token_bias() = default;

  template <array_like Values>
    requires score_type<std::remove_const_t<element_of<Values>>>
  token_bias(Values&& values) : given_(true) {
    const auto array = as_array(values);
    values_ = matrix<element_of<Values>>{.first = array.data};
    memory_ = {array.data, sizeof(*array.data), array.size};
  }

  [[nodiscard]] bool given() const { return given_; }
  [[nodiscard]] region memory() const { return memory_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float operator[](int token) const {
    return given_ ? values_.with_row(0, [&](const auto* row) { return value_at(row, token); }) : 0;
  }

 private:
  any_scores<const void> values_;
  region memory_;
  bool given_ = false;
};

/// A row for each token.
template <class T>
struct head_weights : matrix<const T> {
  token_bias bias;

  /// Whether a GPU can read all of them as vectors, in runs of 8.
  [[nodiscard]] LLMKIT_HOST_DEVICE bool has_whole_runs() const {
    const auto pitch = static_cast<std::uintptr_t>(this->stride) * sizeof(T);
    return (reinterpret_cast<std::uintptr_t>(this->first) | pitch) % vector_bytes == 0 && this->width % 8 == 0;
  }
};

}  // namespace llmkit::detail
