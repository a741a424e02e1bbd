// One thread's part of a tile: as loaded, and as scores. Ids map to threads in one way, whatever the alignment.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <cuda/std/bit>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

inline constexpr int vector_bytes = 16;

template <class T>
inline constexpr std::uint32_t removed_bits = std::same_as<T, float>    ? 0xff800000u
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

/// `Lanes` threads share a tile, and take turns at its 16-byte vectors.
template <class T, int Lanes>
struct tile_layout {
  static constexpr int size = tile_width / Lanes;
  static constexpr int run = vector_bytes / static_cast<int>(sizeof(T));

  LLMKIT_DETAIL_INLINE static int first_id(int tile, int lane) { return tile * tile_width + lane * run; }
  LLMKIT_HOST_DEVICE static constexpr int offset(int i) { return Lanes == 1 ? i : i / run * run * Lanes + i % run; }
};

template <class T, int Lanes>
struct tile_part {
  using layout = tile_layout<T, Lanes>;
  static constexpr int size = layout::size;

  /// The independent running values of a reduction: a CPU fills its vector registers with them.
  static constexpr int strands = Lanes == 1 ? 8 : 1;

  float scores[size];
  int first_id;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int id(int i) const { return first_id + layout::offset(i); }

  /// Combines `term(score)` over the part, in a fixed order.
  template <class Term, class Combine>
  [[nodiscard]] LLMKIT_DETAIL_INLINE auto reduce(Term term, Combine combine) const {
    decltype(term(0.0f)) strand[strands];
    LLMKIT_DETAIL_UNROLL
    for (int s = 0; s < strands; ++s) strand[s] = term(scores[s]);
    LLMKIT_DETAIL_UNROLL
    for (int i = strands; i < size; i += strands) {
      LLMKIT_DETAIL_UNROLL
      for (int s = 0; s < strands; ++s) strand[s] = combine(strand[s], term(scores[i + s]));
    }
    LLMKIT_DETAIL_UNROLL
    for (int s = 1; s < strands; ++s) strand[0] = combine(strand[0], strand[s]);
    return strand[0];
  }

  /// The best of clean scores.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float max() const {
    return reduce([](float score) { return score; }, [](float a, float b) { return max_of_numbers(a, b); });
  }

  /// The best score as it would be after `clean`, at one instruction an entry.
  LLMKIT_DETAIL_INLINE float max_of_raw(bool& saw_nan) {
    float best = 0;
    if constexpr (Lanes == 1) {
      const int nans = reduce([](float score) { return int{std::isnan(score)}; }, [](int a, int b) { return a + b; });
      best = nans == 0 ? max() : NAN;
    } else {
      best = reduce([](float score) { return score; }, [](float a, float b) { return max_or_nan(a, b); });
    }
    if (std::isnan(best)) {
      saw_nan = true;
      make_clean();
      best = max();
    }
    return clean(best);
  }

  /// The key of the best of clean scores.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key best_key() const {
    const float best = max();
    int at = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = size - 1; i >= 0; --i) at = scores[i] == best ? layout::offset(i) : at;
    return make_key(best, first_id + at);
  }

  LLMKIT_DETAIL_INLINE void make_clean() {
    LLMKIT_DETAIL_UNROLL
    for (float& score : scores) score = clean(score);
  }

  /// Removes the entries that rank after `floor`, whose score is a real one or comes from `lowest_score_where`.
  LLMKIT_DETAIL_INLINE void remove_below(key floor) {
    if (floor == lowest_live_key) return;
    const float lowest = score_of(floor);
    const int last_tied = id_of(floor) - first_id;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < size; ++i) {
      const bool stays = (scores[i] > lowest) | ((scores[i] == lowest) & (layout::offset(i) <= last_tied));
      scores[i] = stays ? scores[i] : removed;
    }
  }

  /// Calls `visit(score, id)` where `wanted(score)`. It suits a rare condition: `visit` is compiled once.
  template <class Wanted, class Visit>
  LLMKIT_DETAIL_INLINE void for_each_where(Wanted wanted, Visit visit) const {
    if constexpr (Lanes == 1) {
      for (int i = 0; i < size; ++i) {
        if (wanted(scores[i])) visit(scores[i], id(i));
      }
    } else {
      std::uint32_t found = 0;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < size; ++i) found |= wanted(scores[i]) ? 1u << i : 0;
      for (; found != 0; found &= found - 1) {
        const auto i = static_cast<std::uint32_t>(lowest_bit(found));
        visit(select<0, size>(i), id(static_cast<int>(i % size)));
      }
    }
  }

 private:
  // `scores[i]` as a tree of selects: a run-time index would move the scores out of their registers.
  template <int Begin, int Count>
  [[nodiscard]] LLMKIT_DETAIL_INLINE float select([[maybe_unused]] std::uint32_t i) const {
    if constexpr (Count == 1) {
      return scores[Begin];
    } else {
      const float front = select<Begin, Count / 2>(i);
      const float back = select<Begin + Count / 2, Count / 2>(i);
      return (i & Count / 2) != 0 ? back : front;
    }
  }
};

/// Nothing waits for the loads until `unpack`.
template <class T, int Lanes>
class loaded_part {
  using layout = tile_layout<T, Lanes>;
  static constexpr int per_word = 4 / static_cast<int>(sizeof(T));
  static constexpr int word_count = layout::size / per_word;

 public:
  /// Entries past the row's end come as removed ones.
  LLMKIT_DETAIL_INLINE void load(const T* row, int width, int tile, int lane) {
    first_id_ = layout::first_id(tile, lane);
    const T* first = row + first_id_;
    if ((tile + 1) * tile_width > width) {
      load_each([&](int offset) { return offset < width - first_id_ ? load_bits(first + offset) : removed_bits<T>; });
    } else if constexpr (Lanes == 1) {
      memcpy(words_, first, sizeof words_);
    } else if (reinterpret_cast<std::uintptr_t>(row) % vector_bytes == 0) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < layout::size; i += layout::run) load_vector(first + layout::offset(i), words_ + i / per_word);
    } else {
      load_each([&](int offset) { return load_bits(first + offset); });
    }
  }

  /// The scores as they are in memory, NaN and +inf included.
  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_part<T, Lanes> unpack() const {
    tile_part<T, Lanes> part;
    part.first_id = first_id_;
    LLMKIT_DETAIL_UNROLL
    for (int w = 0; w < word_count; ++w) {
      part.scores[w * per_word] = widen<T>(words_[w]);
      if constexpr (per_word == 2) part.scores[w * per_word + 1] = widen<T>(words_[w] >> 16);
    }
    return part;
  }

 private:
  template <class BitsAt>
  LLMKIT_DETAIL_INLINE void load_each(BitsAt bits_at) {
    LLMKIT_DETAIL_UNROLL
    for (int w = 0; w < word_count; ++w) {
      words_[w] = bits_at(layout::offset(w * per_word));
      if constexpr (per_word == 2) words_[w] |= bits_at(layout::offset(w * per_word + 1)) << 16;
    }
  }

  std::uint32_t words_[word_count];
  int first_id_;
};

}  // namespace llmkit::detail
