// One thread's part of a tile, as scores. Ids map to threads in one way, whatever the row's alignment.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/noise.hpp>
#include <llmkit/engine/common/float_extremes.hpp>
#include <llmkit/engine/common/part_subset.hpp>
#include <llmkit/team/workarounds.hpp>

namespace llmkit::detail {

inline constexpr int vector_bytes = 16;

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
  using subset = part_subset<size>;

  /// The independent running values of a reduction: a CPU fills its vector registers with them.
  static constexpr int strands = Lanes == 1 ? 8 : 2;

  float scores[size];
  int first_id;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int id(int i) const { return first_id + layout::offset(i); }

  /// The `i` of an id of this tile, or -1 if another lane has it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int index_of(int id) const {
    constexpr unsigned turn = layout::run * Lanes;
    const auto offset = static_cast<unsigned>(id - first_id) % tile_width;
    return offset % turn < layout::run ? static_cast<int>(offset / turn * layout::run + offset % turn) : -1;
  }

  /// Combines `term(i)` over the part, in a fixed order.
  template <class Term, class Combine>
  [[nodiscard]] LLMKIT_DETAIL_INLINE static auto reduce(Term term, Combine combine) {
    decltype(term(0)) strand[strands];
    LLMKIT_DETAIL_UNROLL
    for (int s = 0; s < strands; ++s) strand[s] = term(s);
    LLMKIT_DETAIL_UNROLL
    for (int i = strands; i < size; i += strands) {
      LLMKIT_DETAIL_UNROLL
      for (int s = 0; s < strands; ++s) strand[s] = combine(strand[s], term(i + s));
    }
    LLMKIT_DETAIL_UNROLL
    for (int s = 1; s < strands; ++s) strand[0] = combine(strand[0], strand[s]);
    return strand[0];
  }

  /// The best of clean scores.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float max() const {
    if constexpr (Lanes == 1) {
      float_extremes<std::uint32_t> seen(cuda::std::bit_cast<std::uint32_t>(scores[0]));
      LLMKIT_DETAIL_UNROLL
      for (const float score : scores) seen.add(cuda::std::bit_cast<std::uint32_t>(score));
      return cuda::std::bit_cast<float>(seen.max());
    } else {
      return reduce([&](int i) { return scores[i]; }, [](float a, float b) { return max_of_numbers(a, b); });
    }
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float sum() const {
    return reduce([&](int i) { return scores[i]; }, [](float a, float b) { return a + b; });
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

  /// Removes the entries that rank after `floor`.
  LLMKIT_DETAIL_INLINE void remove_below(key floor) {
    const float lowest = score_of(floor);
    const int last_tied = opaque(id_of(floor) - first_id);
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < size; ++i) {
      const bool stays = (scores[i] > lowest) | ((scores[i] == lowest) & (layout::offset(i) <= last_tied));
      scores[i] = stays ? scores[i] : removed;
    }
  }

  /// A score that exactly the entries from `floor` up reach. Ties go by id, so in the one tile that holds the floor's
  /// id this has to remove the others.
  LLMKIT_DETAIL_INLINE float threshold_for(key floor) {
    const int last_tied = id_of(floor);
    if (last_tied < first_id) return next_above(score_of(floor));
    if (last_tied < id(size - 1)) [[unlikely]] {
      remove_below(floor);
    }
    return score_of(floor);
  }

  /// The entries from `floor` up. It may remove some of the others.
  LLMKIT_DETAIL_INLINE subset from(key floor) {
    const float lowest = threshold_for(floor);
    return subset::at_least(scores, lowest);
  }

  /// `scores[i]` for an `i` that is not a constant.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float at(int i) const {
    if constexpr (Lanes == 1) {
      return scores[i];
    } else {
      return select<0, size>(i);
    }
  }

 private:
  // `scores[i]` as a tree of selects: a run-time index would move the scores out of their registers.
  template <int Begin, int Count>
  [[nodiscard]] LLMKIT_DETAIL_INLINE float select([[maybe_unused]] int i) const {
    if constexpr (Count == 1) {
      return scores[Begin];
    } else {
      const float front = select<Begin, Count / 2>(i);
      const float back = select<Begin + Count / 2, Count / 2>(i);
      return (i & Count / 2) != 0 ? back : front;
    }
  }
};

}  // namespace llmkit::detail
