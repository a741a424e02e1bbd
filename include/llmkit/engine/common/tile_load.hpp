// Reads one thread's part of a tile from the row. Entries past the row's end come as removed ones.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/tile_part.hpp>

namespace llmkit::detail {

template <class T>
inline constexpr bits_of<T> removed_bits = std::same_as<T, float>    ? 0xff800000u
                                           : std::same_as<T, __half> ? 0xfc00u
                                                                     : 0xff80u;

/// The score in the low bits of `bits`.
template <class T>
LLMKIT_DETAIL_INLINE float widen(std::uint32_t bits) {
  if constexpr (std::same_as<T, __half>) {
    return widen_half(bits);
  } else {
    return cuda::std::bit_cast<float>(bits << (32 - 8 * sizeof(T)));
  }
}

/// The nearest `T`, which may be infinite.
template <class T>
LLMKIT_DETAIL_INLINE bits_of<T> rounded_bits(float value) {
  if constexpr (std::same_as<T, __half>) {
    return __half_raw(__float2half_rn(value)).x;
  } else if constexpr (std::same_as<T, __nv_bfloat16>) {
    return __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
  } else {
    return cuda::std::bit_cast<std::uint32_t>(value);
  }
}

/// Holds the bits in registers. Nothing waits for the loads until `unpack`.
template <class T, int Lanes, address_space Space>
class loaded_part {
  using layout = tile_layout<T, Lanes>;
  static constexpr int per_word = 4 / static_cast<int>(sizeof(T));
  static constexpr int word_count = layout::size / per_word;

 public:
  /// Each lane fetches one cache line of the tile.
  LLMKIT_DETAIL_INLINE static void prefetch_tile(const T* row, int width, int tile, int lane) {
    const int offset = lane * (128 / static_cast<int>(sizeof(T)));
    if (const int id = tile * tile_width + offset; offset < tile_width && id < width) prefetch<Space>(row + id);
  }

  template <bool Stream = false>
  LLMKIT_DETAIL_INLINE void load(const T* row, int width, int tile, int lane) {
    first_id_ = layout::first_id(tile, lane);
    if ((tile + 1) * tile_width <= width && reinterpret_cast<std::uintptr_t>(row) % vector_bytes == 0) [[likely]] {
      const T* first = row + first_id_;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < layout::size; i += layout::run)
        load_vector<Space, Stream>(first + layout::offset(i), words_ + i / per_word);
      return;
    }
    const int first_id = opaque(first_id_);
    const auto bits_at = [&, left = width - first_id](int i) -> std::uint32_t {
      return layout::offset(i) < left ? load_bits<Space>(row + first_id + layout::offset(i)) : removed_bits<T>;
    };
    LLMKIT_DETAIL_UNROLL
    for (int w = 0; w < word_count; ++w) {
      words_[w] = bits_at(w * per_word);
      if constexpr (per_word == 2) words_[w] |= bits_at(w * per_word + 1) << 16;
    }
  }

  /// The scores as they are in memory, NaN and +inf included.
  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_part<T, Lanes> unpack() const {
    tile_part<T, Lanes> part;
    part.first_id = first_id_;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < layout::size; ++i) part.scores[i] = widen<T>(words_[i / per_word] >> (i % per_word * 16));
    return part;
  }

  /// The best score, or NaN if there is a NaN.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float raw_max() const {
    if constexpr (per_word == 2 && has_paired_max) {
      std::uint32_t pair = words_[0];
      LLMKIT_DETAIL_UNROLL
      for (int w = 1; w < word_count; ++w) pair = paired_max_or_nan<T>(pair, words_[w]);
      return max_or_nan(widen<T>(pair), widen<T>(pair >> 16));
    } else {
      const auto part = unpack();
      return part.reduce([&](int i) { return part.scores[i]; }, [](float a, float b) { return max_or_nan(a, b); });
    }
  }

 private:
  std::uint32_t words_[word_count];
  int first_id_;
};

/// A CPU thread has the whole tile, and reads it where it lies.
template <class T, address_space Space>
class loaded_part<T, 1, Space> {
 public:
  LLMKIT_DETAIL_INLINE static void prefetch_tile(const T* row, int width, int tile, int /*lane*/) {
    if ((tile + 1) * tile_width > width) return;
    for (int i = 0; i < tile_width; i += 64 / static_cast<int>(sizeof(T))) prefetch(row + tile * tile_width + i);
  }

  template <bool Stream = false>
  LLMKIT_DETAIL_INLINE void load(const T* row, int width, int tile, int /*lane*/) {
    first_id_ = tile * tile_width;
    first_ = row + first_id_;
    count_ = smaller(tile_width, width - first_id_);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_part<T, 1> unpack() const {
    tile_part<T, 1> part;
    part.first_id = first_id_;
    const T* first = first_;
    if (count_ == tile_width) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < tile_width; ++i) part.scores[i] = widen<T>(load_bits(first + i));
    } else {
      for (int i = 0; i < tile_width; ++i) part.scores[i] = i < count_ ? widen<T>(load_bits(first + i)) : removed;
    }
    return part;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float raw_max() const {
    float_extremes<bits_of<T>> seen(removed_bits<T>);
    if (count_ == tile_width) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < tile_width; ++i) seen.add(load_bits(first_ + i));
    } else {
      for (int i = 0; i < count_; ++i) seen.add(load_bits(first_ + i));
    }
    return seen.has_nan(removed_bits<T>) ? NAN : widen<T>(seen.max());
  }

 private:
  const T* first_ = nullptr;
  int first_id_ = 0;
  int count_ = 0;
};

template <class Team, class T>
using loaded_by = loaded_part<T, Team::tile_lanes, Team::input>;

}  // namespace llmkit::detail
