// Puts the ids that a writer holds into rank order by their scores' buckets, and lists them.
//
// Each block of a cluster counts all ids, and then takes a run of buckets with its share of the ranks. Keys are
// compared only within a bucket.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/exact_bins.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/kernels/indices/writer.hpp>

namespace llmkit::detail {

/// `KeyOf` gives an id's key.
template <class Cluster, class KeyOf>
class bucket_sort {
  using bins_type = exact_bins<sort_buckets>;

 public:
  /// `memory` has a word for each bucket, and then keys.
  LLMKIT_DETAIL_INLINE bucket_sort(const Cluster& cluster, const index_writer& writer, byte_span memory, int count,
                                   KeyOf key_of)
      : cluster_(cluster),
        writer_(writer),
        plain_(writer.plain_row()),
        cursors_(reinterpret_cast<std::uint32_t*>(memory.data)),
        keys_(reinterpret_cast<key*>(cursors_ + sort_buckets)),
        capacity_(static_cast<int>((memory.size - sort_buckets * sizeof(std::uint32_t)) / sizeof(key))),
        count_(count),
        key_of_(key_of) {}

  /// Collective, once all held ids are visible. Returns false, and has changed none, if a bucket is crowded or a
  /// block's share does not fit its memory.
  template <class ScoreOf>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool run(ScoreOf score_of) const {
    const auto& block = cluster_.block();
    const int share = (count_ + cluster_.blocks() - 1) / cluster_.blocks();
    if (share > capacity_) return false;
    for_each_index(block, sort_buckets, [&](int bucket) { cursors_[bucket] = 0; });
    const bins_type bins = bins_over_keys();
    for_each_key([&](key entry) { block.fetch_add(cursors_[bins.of(entry)], 1); });
    const int fullest = count_to_starts();
    if (fullest > most_in_bucket || smaller(share + fullest, count_) > capacity_) return false;

    const bucket_start own = first_bucket_from(cluster_.block_rank() * share);
    const bucket_start next = first_bucket_from((cluster_.block_rank() + 1) * share);
    block.sync();
    for_each_key([&](key entry) {
      if (const int bucket = bins.of(entry); bucket >= own.bucket && bucket < next.bucket) {
        const auto at = static_cast<int>(block.fetch_add(cursors_[bucket], 1)) - own.rank;
        if (at < capacity_) keys_[at] = entry;
      }
    });
    cluster_.sync_global();  // all have read the held ids, and each cursor is now its bucket's end

    for_each_index(block, next.rank - own.rank, [&](int i) {
      const key entry = keys_[i];
      const int bucket = bins.of(entry);
      const int start = bucket <= own.bucket ? own.rank : static_cast<int>(cursors_[bucket - 1]);
      const int size = smaller(static_cast<int>(cursors_[bucket]), next.rank) - start;
      const auto key_at = [&](int j) { return j < size ? keys_[start - own.rank + j] : 0; };
      writer_.put(start + weight_above<1, 4>(block, entry, size, key_at, count_each{}), id_of(entry), score_of);
    });
    return true;
  }

 private:
  /// A bucket costs the square of its size.
  static constexpr int most_in_bucket = 384;

  struct bucket_start {
    int bucket = 0;
    int rank = 0;
  };

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_key(Visit visit) const {
    for_each_batch<8>(cluster_.block(), count_, [&]<class Batch>(Batch batch) {
      int ids[Batch::size];  // all loads of each kind first, so that they overlap
      key keys[Batch::size];
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) ids[j] = plain_ != nullptr ? plain_[batch[j]] : 0;
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size && plain_ == nullptr; ++j) ids[j] = writer_.held(batch[j]);
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) keys[j] = key_of_(ids[j]);
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        if (batch.has(j)) visit(keys[j]);
      }
    });
  }

  /// Collective over the block.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bins_type bins_over_keys() const {
    key least = no_edge;
    key greatest = 0;
    for_each_key([&](key entry) {
      least = smaller(least, entry);
      greatest = larger(greatest, entry);
    });
    return {score_of(least_across(cluster_.block(), least)), score_of(cluster_.block().max(greatest))};
  }

  /// Collective over the block. Turns each bucket's count into the rank of its first key, and returns the largest.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int count_to_starts() const {
    const auto& block = cluster_.block();
    const int each = (sort_buckets + block.size() - 1) / block.size();
    const int begin = block.thread_rank() * each;
    const int end = smaller(begin + each, sort_buckets);
    std::uint32_t own = 0;
    std::uint32_t fullest = 0;
    block.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int bucket = begin; bucket < end; ++bucket) {
      own += cursors_[bucket];
      fullest = larger(fullest, cursors_[bucket]);
    }
    auto start = static_cast<std::uint32_t>(block.exclusive_scan(static_cast<int>(own)).before);
    LLMKIT_DETAIL_NO_UNROLL
    for (int bucket = begin; bucket < end; ++bucket) {
      const std::uint32_t size = cursors_[bucket];
      cursors_[bucket] = start;
      start += size;
    }
    return static_cast<int>(block.max_word(fullest));
  }

  /// The first bucket that starts at `rank` or later.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bucket_start first_bucket_from(int rank) const {
    const auto start_of = [&](int bucket) {
      return bucket < sort_buckets ? static_cast<int>(cursors_[bucket]) : count_;
    };
    int earlier = 0;
    LLMKIT_DETAIL_UNROLL
    for (int step = sort_buckets / 32; step > 0; step /= 32) {
      const auto is_earlier = [&](int lane) { return start_of(earlier + (lane + 1) * step - 1) < rank; };
      earlier += step * cuda::std::popcount(cluster_.block().bits_where(is_earlier));
    }
    return {smaller(earlier, sort_buckets), start_of(earlier)};
  }

  Cluster cluster_;
  const index_writer& writer_;
  const std::int32_t* plain_;
  std::uint32_t* cursors_;
  key* keys_;
  int capacity_;
  int count_;
  KeyOf key_of_;
};

}  // namespace llmkit::detail
