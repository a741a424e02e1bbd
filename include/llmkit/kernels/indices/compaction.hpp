// Turns marks into ascending ids, so that neighbouring threads write neighbouring positions. Were each thread to write
// the ids of its own marks, every id would take a memory transaction.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/bitmap.hpp>

namespace llmkit::detail {

/// The marks of `width` ids from `first_id` on, which starts a tile. They cover whole tiles, and are clear past the
/// width.
struct marked_span {
  const std::uint32_t* words = nullptr;
  int first_id = 0;
  int width = 0;
  int count = 0;  ///< Of the marks that are set.
  bool is_inverted = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE marked_span inverted() const {
    return {words, first_id, width, width - count, true};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t word(int index) const {
    return words[index] ^ (is_inverted ? bits_below(width, index) : 0);
  }
};

/// Collective. Stores the first `most` ids, a word at a time by each warp, which suits dense marks.
template <class Team>
LLMKIT_DETAIL_INLINE void spell_by_words(const Team& team, const marked_span& marks, int most, std::int32_t* into) {
  const auto warp = team.warp();
  const int words = words_for(marks.width);
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0, done = 0; done < smaller(marks.count, most); round += Team::size()) {
    const int index = round + team.rank();
    const std::uint32_t own = index < words ? marks.word(index) : 0;
    const counted_off counted = team.count_off(cuda::std::popcount(own));
    if constexpr (Team::warp_size == 1) {
      int position = done;
      for (std::uint32_t left = own; left != 0 && position < most; left &= left - 1) {
        into[position++] = marks.first_id + 32 * index + lowest_bit(left);
      }
    } else if (index - warp.rank() < words) {
      const std::uint32_t bit = 1u << warp.rank();
      const int first_id = marks.first_id + 32 * (index - warp.rank()) + warp.rank();
      constexpr int at_once = 8;
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < Team::warp_size; first += at_once) {
        LLMKIT_DETAIL_UNROLL
        for (int lane = first; lane < first + at_once; ++lane) {
          const std::uint32_t word = warp.of_lane(own, lane);
          const int position = warp.of_lane(done + counted.before, lane) + cuda::std::popcount(word & (bit - 1));
          if ((word & bit) != 0 && position < most) into[position] = first_id + 32 * lane;
        }
      }
    }
    done += counted.total;
  }
}

/// Spells out marks in the team's memory first. Each thread takes a run of words, two at a time.
template <class Team>
class id_stage {
 public:
  /// `memory` has 256 bytes or more.
  LLMKIT_DETAIL_INLINE id_stage(const Team& team, byte_span memory)
      : team_(team),
        ids_(reinterpret_cast<int*>(memory.data)),
        capacity_(static_cast<int>(memory.size / (33 * sizeof(int))) * 32) {}

  /// Collective. Calls `write(first, count, id_at)` on every thread, for runs of the first `most` ids.
  template <class Write>
  LLMKIT_DETAIL_INLINE void spell(const marked_span& marks, int most, Write write) const {
    const int wanted = smaller(marks.count, most);
    const int pairs = (marks.width + 63) / 64;
    const int each = pairs_each(pairs, marks.count);
    LLMKIT_DETAIL_NO_UNROLL
    for (int round = 0, done = 0; done < wanted; round += each * Team::size()) {
      const int begin = 2 * (round + team_.rank() * each);
      const int end = smaller(begin + 2 * each, 2 * pairs);
      const int own = count_between(marks, begin, end);
      const counted_off counted = team_.count_off(own);
      const int total = smaller(counted.total, wanted - done);
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < total; first += capacity_) {
        const int count = smaller(capacity_, total - first);
        if (first > 0) team_.sync();
        if (const int at = counted.before - first; at < count && at + own > 0) stage(marks, begin, end, at, count);
        team_.sync();
        write(done + first, count, [&](int i) { return ids_[place_of(i)]; });
      }
      done += total;
    }
  }

 private:
  /// One place in 33 stays empty, so that threads with full words write to different banks.
  LLMKIT_DETAIL_INLINE static unsigned place_of(int position) {
    return static_cast<unsigned>(position) + static_cast<unsigned>(position) / 32;
  }

  /// As many as should fill the memory once. An odd number keeps the threads' reads in different banks.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int pairs_each(int pairs, int ids) const {
    constexpr float most = 15;
    const float even_share = rough_quotient(static_cast<float>(pairs - 1), static_cast<float>(Team::size())) + 1;
    const float fitting = rough_quotient(static_cast<float>(capacity_), static_cast<float>(larger(ids, capacity_)));
    return static_cast<int>(smaller(even_share * fitting, most)) | 1;
  }

  LLMKIT_DETAIL_INLINE static int count_between(const marked_span& marks, int begin, int end) {
    int count = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = begin; index < end; index += 2) {
      count += cuda::std::popcount(marks.words[index]) + cuda::std::popcount(marks.words[index + 1]);
    }
    return marks.is_inverted ? larger(smaller(32 * end, marks.width) - 32 * begin, 0) - count : count;
  }

  /// Takes the highest bit, which a GPU finds in one instruction. Positions outside `count` are left out.
  LLMKIT_DETAIL_INLINE void stage_last(std::uint32_t& word, int first_id, int& end, int count) const {
    const bool has_bit = word != 0;
    const int bit = highest_bit(word | 1);
    word &= ~(1u << bit);
    if (static_cast<unsigned>(--end) < static_cast<unsigned>(count) && has_bit) ids_[place_of(end)] = first_id + bit;
  }

  LLMKIT_DETAIL_INLINE void stage(const marked_span& marks, int begin, int end, int position, int count) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = begin; index < end; index += 2) {
      std::uint32_t front = marks.word(index);
      std::uint32_t back = marks.word(index + 1);
      int front_end = position + cuda::std::popcount(front);
      int back_end = position = front_end + cuda::std::popcount(back);
      LLMKIT_DETAIL_NO_UNROLL
      while ((front | back) != 0) {
        stage_last(front, marks.first_id + 32 * index, front_end, count);
        stage_last(back, marks.first_id + 32 * index + 32, back_end, count);
      }
    }
  }

  Team team_;
  int* ids_;
  int capacity_;
};

}  // namespace llmkit::detail
