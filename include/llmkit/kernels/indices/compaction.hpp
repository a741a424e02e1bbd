// Turns a bitmap into ascending ids, so that neighbouring threads write neighbouring positions. Were each thread to
// write the ids of its own bits, every id would take a memory transaction.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/kernels/sample.hpp>

namespace llmkit::detail {

/// The bitmap of `width` ids from `first_id` on, which starts a tile. It covers whole tiles, and is clear past the
/// width.
struct bitmap_span {
  const std::uint32_t* words = nullptr;
  int first_id = 0;
  int width = 0;
  int count = 0;  ///< Of the bits that are set.
  bool is_inverted = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bitmap_span inverted() const {
    return {words, first_id, width, width - count, true};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t word(int index) const {
    return words[index] ^ (is_inverted ? bits_below(width, index) : 0);
  }
};

/// Collective. Stores the first `most` ids, a word at a time by each warp, which suits a dense bitmap.
template <class Team>
LLMKIT_DETAIL_INLINE void compact_by_words(const Team& team, const bitmap_span& bitmap, int most, std::int32_t* into) {
  const auto warp = team.warp();
  const int words = words_for(bitmap.width);
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0, done = 0; done < smaller(bitmap.count, most); round += Team::size()) {
    const int index = round + team.thread_rank();
    const std::uint32_t own = index < words ? bitmap.word(index) : 0;
    const scan_result counted = team.exclusive_scan(cuda::std::popcount(own));
    if constexpr (Team::warp_size == 1) {
      int position = done;
      for (std::uint32_t left = own; left != 0 && position < most; left &= left - 1) {
        into[position++] = bitmap.first_id + 32 * index + lowest_bit(left);
      }
    } else if (index - warp.thread_rank() < words) {
      const std::uint32_t bit = 1u << warp.thread_rank();
      const int first_id = bitmap.first_id + 32 * (index - warp.thread_rank()) + warp.thread_rank();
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

/// Collective. Stores the first `most` ids of a bitmap that has at most 16 bits for each thread. These are so few that
/// to stage them would take longer than their scattered writes do.
template <class Team>
LLMKIT_DETAIL_INLINE void compact_at_once(const Team& team, const bitmap_span& bitmap, int most, std::int32_t* into) {
  const int first = 16 * team.thread_rank();
  std::uint32_t own = first < bitmap.width ? bitmap.words[first / 32] >> first % 32 & 0xffff : 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int at = team.exclusive_scan(cuda::std::popcount(own)).before; own != 0 && at < most; own &= own - 1) {
    into[at++] = bitmap.first_id + first + lowest_bit(own);
  }
}

/// Compacts the bitmap into ids in shared memory, so that the global writes coalesce. Each thread takes a run of words,
/// two at a time.
template <class Team>
class staged_compaction {
 public:
  /// `memory` has 256 bytes or more.
  LLMKIT_DETAIL_INLINE staged_compaction(const Team& team, byte_span memory)
      : team_(team),
        ids_(reinterpret_cast<int*>(memory.data)),
        capacity_(static_cast<int>(memory.size / (33 * sizeof(int))) * 32) {}

  /// Collective. Calls `write(first, count, id_at)` on every thread, for runs of the first `most` ids.
  template <class Write>
  LLMKIT_DETAIL_INLINE void compact(const bitmap_span& bitmap, int most, Write write) const {
    const int wanted = smaller(bitmap.count, most);
    const int pairs = (bitmap.width + 63) / 64;
    const int each = pairs_each(pairs, bitmap.count);
    LLMKIT_DETAIL_NO_UNROLL
    for (int round = 0, done = 0; done < wanted; round += each * Team::size()) {
      const int begin = 2 * (round + team_.thread_rank() * each);
      const int end = smaller(begin + 2 * each, 2 * pairs);
      const int own = count_between(bitmap, begin, end);
      const scan_result counted = team_.exclusive_scan(own);
      const int total = smaller(counted.total, wanted - done);
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < total; first += capacity_) {
        const int count = smaller(capacity_, total - first);
        if (first > 0) team_.sync();
        if (const int at = counted.before - first; at < count && at + own > 0) stage(bitmap, begin, end, at, count);
        team_.sync();
        write(done + first, count, [&](int i) { return ids_[swizzled(i)]; });
      }
      done += total;
    }
  }

 private:
  /// One word in 33 stays empty, so that threads with full words write to different banks.
  LLMKIT_DETAIL_INLINE static unsigned swizzled(int position) {
    return static_cast<unsigned>(position) + static_cast<unsigned>(position) / 32;
  }

  /// As many as should fill the memory once. An odd number keeps the threads' reads in different banks.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int pairs_each(int pairs, int ids) const {
    constexpr float most = 15;
    const float even_share = rough_quotient(static_cast<float>(pairs - 1), static_cast<float>(Team::size())) + 1;
    const float fitting = rough_quotient(static_cast<float>(capacity_), static_cast<float>(larger(ids, capacity_)));
    return static_cast<int>(smaller(even_share * fitting, most)) | 1;
  }

  LLMKIT_DETAIL_INLINE static int count_between(const bitmap_span& bitmap, int begin, int end) {
    int count = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = begin; index < end; index += 2) {
      count += cuda::std::popcount(bitmap.words[index]) + cuda::std::popcount(bitmap.words[index + 1]);
    }
    return bitmap.is_inverted ? larger(smaller(32 * end, bitmap.width) - 32 * begin, 0) - count : count;
  }

  /// Takes the highest bit, which a GPU finds in one instruction. Positions outside `count` are left out.
  LLMKIT_DETAIL_INLINE void stage_last(std::uint32_t& word, int first_id, int& end, int count) const {
    const bool has_bit = word != 0;
    const int bit = highest_bit(word | 1);
    word &= ~(1u << bit);
    if (static_cast<unsigned>(--end) < static_cast<unsigned>(count) && has_bit) ids_[swizzled(end)] = first_id + bit;
  }

  LLMKIT_DETAIL_INLINE void stage(const bitmap_span& bitmap, int begin, int end, int position, int count) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = begin; index < end; index += 2) {
      std::uint32_t front = bitmap.word(index);
      std::uint32_t back = bitmap.word(index + 1);
      int front_end = position + cuda::std::popcount(front);
      int back_end = position = front_end + cuda::std::popcount(back);
      LLMKIT_DETAIL_NO_UNROLL
      while ((front | back) != 0) {
        stage_last(front, bitmap.first_id + 32 * index, front_end, count);
        stage_last(back, bitmap.first_id + 32 * index + 32, back_end, count);
      }
    }
  }

  Team team_;
  int* ids_;
  int capacity_;
};

}  // namespace llmkit::detail
