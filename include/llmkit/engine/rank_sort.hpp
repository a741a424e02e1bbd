// Puts the ids that a writer holds into rank order, and lists them.
//
// It is a bitonic network in the form whose exchanges all point one way, so it takes any length without padding. Steps
// over short distances work on keys in the team's memory, a chunk at a time. The others exchange the held ids, so a
// list of any length needs no scratch.
#pragma once

#include <cuda/std/bit>
#include <llmkit/engine/index_writer.hpp>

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
            [&](int i, key entry) { keys_[i] = entry; });
        order_chunk(size, run == chunk_);
        const auto id_at = [&](int i) { return id_of(keys_[i]); };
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
  /// Collective. Calls `order(low, high)` for the pairs of one step. The first step of a merge `mirrors`.
  template <class Order>
  LLMKIT_DETAIL_INLINE void step(int size, int distance, bool mirrors, Order order) const {
    team_.sync();
    const int partner = mirrors ? 2 * distance - 1 : distance;
    LLMKIT_DETAIL_NO_UNROLL
    for (int pair = team_.rank();; pair += Team::size()) {
      const int low = pair + (pair & -distance);
      if (low >= size) break;
      if (const int high = low ^ partner; high < size) order(low, high);
    }
  }

  /// The steps of a merge into runs of `run` that span chunks.
  LLMKIT_DETAIL_INLINE void merge_across_chunks(int run) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int distance = run / 2; distance >= chunk_; distance /= 2) {
      step(count_, distance, distance == run / 2, [&](int low, int high) {
        const int front = writer_.held(low);
        const int back = writer_.held(high);
        if (key_of_(front) > key_of_(back)) return;
        writer_.hold(low, back);
        writer_.hold(high, front);
      });
    }
  }

  /// Sorts the keys from scratch, or else makes the last steps of a merge.
  LLMKIT_DETAIL_INLINE void order_chunk(int size, bool from_scratch) const {
    const int whole = static_cast<int>(cuda::std::bit_ceil(static_cast<unsigned>(size)));
    LLMKIT_DETAIL_NO_UNROLL
    for (int run = from_scratch ? 2 : whole; run <= whole; run *= 2) {
      LLMKIT_DETAIL_NO_UNROLL
      for (int distance = run / 2; distance > 0; distance /= 2) {
        step(size, distance, from_scratch && distance == run / 2, [&](int low, int high) {
          const key front = keys_[low];
          const key back = keys_[high];
          keys_[low] = larger(front, back);
          keys_[high] = smaller(front, back);
        });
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
