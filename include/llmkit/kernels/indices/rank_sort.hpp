// Puts the ids that a writer holds into rank order, and lists them.
//
// It is a bitonic network in the form whose exchanges all point one way, so it takes any length without padding. Steps
// over short distances work on keys in the team's memory, a chunk at a time. The others exchange the held ids, so a
// list of any length needs no scratch.
#pragma once

#include <cuda/std/bit>
#include <llmkit/kernels/indices/writer.hpp>

namespace llmkit::detail {

/// `KeyOf` gives an id's key.
template <class Team, class KeyOf>
class rank_sort {
 public:
  LLMKIT_DETAIL_INLINE rank_sort(const Team& team, const index_writer& writer, byte_span memory, int count,
                                 KeyOf key_of)
      : team_(team),
        writer_(writer),
        keys_(reinterpret_cast<key*>(memory.data)),
        chunk_(static_cast<int>(cuda::std::bit_floor(memory.size / sizeof(key)))),
        count_(count),
        key_of_(key_of) {}

  /// Collective.
  template <class ScoreOf>
  LLMKIT_DETAIL_INLINE void run(ScoreOf score_of) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int run = chunk_;; run *= 2) {
      merge_across_chunks(run);
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < count_; first += chunk_) {
        const int size = smaller(chunk_, count_ - first);
        team_.sync();
        sweep<4>(
            team_, size, [&](int i) { return key_of_(writer_.held(first + i)); },
            [&](int i, key entry) { keys_[swizzled(i)] = entry; });
        order_chunk(size, run == chunk_);
        const auto id_at = [&](int i) { return id_of(keys_[swizzled(i)]); };
        if (run >= count_) {
          writer_.put_run(team_, first, size, id_at, score_of);
        } else {
          for_each_index(team_, size, [&](int i) { writer_.hold(first + i, id_at(i)); });
        }
      }
      if (run >= count_) return;
    }
  }

 private:
  /// The steps of a merge into runs of `run` that span chunks. The first step of a merge pairs mirror images.
  LLMKIT_DETAIL_INLINE void merge_across_chunks(int run) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int distance = run / 2; distance >= chunk_; distance /= 2) {
      team_.sync();
      LLMKIT_DETAIL_NO_UNROLL
      for (int pair = team_.thread_rank(); pair + (pair & -distance) < count_; pair += Team::size()) {
        const int low = pair + (pair & -distance);
        const int high = low ^ (distance == run / 2 ? run - 1 : distance);
        if (high >= count_) continue;
        const int front = writer_.held(low);
        const int back = writer_.held(high);
        if (key_of_(front) > key_of_(back)) continue;
        writer_.hold(low, back);
        writer_.hold(high, front);
      }
    }
  }

  LLMKIT_DETAIL_INLINE static void order(key& front, key& back) {
    const key first = larger(front, back);
    back = smaller(front, back);
    front = first;
  }

  /// Spreads the keys of every step over all banks. It distributes over XOR, and stays within 16 positions.
  LLMKIT_DETAIL_INLINE static int swizzled(int position) { return position ^ (position >> 4 & 3) * 5; }

  /// The steps over `distance` and half of that, on four keys at a time.
  LLMKIT_DETAIL_INLINE void two_steps(int size, int distance, bool mirrors) const {
    const int half = distance / 2;
    const int beside = swizzled(half);
    const int across = swizzled(mirrors ? 2 * distance - 1 : distance);
    const int third = mirrors ? across ^ beside : across;
    team_.sync();
    for_each_index(team_, size / 4, [&](int four) {
      const int first = swizzled(four + 3 * (four & -half));
      key own[] = {keys_[first], keys_[first ^ beside], keys_[first ^ across], keys_[first ^ across ^ beside]};
      order(own[0], own[2]);
      order(own[1], own[3]);
      order(own[0], own[1]);
      order(own[2], own[3]);
      keys_[first] = own[0];
      keys_[first ^ beside] = own[1];
      keys_[first ^ third] = own[2];
      keys_[first ^ third ^ beside] = own[3];
    });
  }

  /// Sorts the keys from scratch, or else makes the last steps of a merge. To repeat a step does no harm.
  LLMKIT_DETAIL_INLINE void order_chunk(int count, bool from_scratch) const {
    const int size = static_cast<int>(cuda::std::bit_ceil(static_cast<unsigned>(larger(count, 4))));
    for_each_index(team_, size - count, [&](int i) { keys_[swizzled(count + i)] = 0; });
    LLMKIT_DETAIL_NO_UNROLL
    for (int run = from_scratch ? 2 : size; run <= size; run *= 2) {
      LLMKIT_DETAIL_NO_UNROLL
      for (int distance = run / 2; distance > 0; distance /= 4) {
        two_steps(size, larger(distance, 2), from_scratch && distance == run / 2);
      }
    }
    team_.sync();
  }

  Team team_;
  const index_writer& writer_;
  key* keys_;
  int chunk_;
  int count_;
  KeyOf key_of_;
};

}  // namespace llmkit::detail
