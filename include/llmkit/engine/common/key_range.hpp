// Ranges of keys, and histograms that count the keys in one.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/keys.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/wide/storage.hpp>

namespace llmkit::detail {

/// No clean entry reaches this key: it is `make_key(INFINITY, last_id)`.
inline constexpr key end_of_keys = key{0xff800000} << 32;

/// The least key from `bound` up that float comparisons can stand in for: its score is not -0, nor a subnormal that
/// is flushed to zero, and its id is not negative.
LLMKIT_DETAIL_INLINE key to_real_score(key bound) {
  const float score = score_of(bound);
  const key same = make_key(score, last_id);
  if (same > bound) return same;
  if (bound - same <= static_cast<key>(last_id)) return bound;
  return make_key(next_above(score), last_id);
}

/// The keys from `low` up to, and without, `end`.
struct key_range {
  key low = 0;
  key end = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool contains(key entry) const { return entry - low < end - low; }

  /// The least range around it that parts tied scores only between tiles.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range widened_to_tiles() const {
    return {low / tile_width * tile_width, (end + tile_width - 1) / tile_width * tile_width};
  }
};

/// Stands in for a key that parts tied scores only between tiles.
class tile_threshold {
 public:
  LLMKIT_DETAIL_INLINE explicit tile_threshold(key bound)
      : last_tied_(id_of(to_real_score(bound))), tied_(score_of(to_real_score(bound))), above_(next_above(tied_)) {}

  /// The score that just those entries of this id's tile reach, which reach the key.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float at(int id) const { return id <= last_tied_ ? tied_ : above_; }

 private:
  int last_tied_;
  float tied_;
  float above_;
};

/// The bin in which a running count reaches a target.
struct bin_crossing {
  int bin = -1;    ///< -1 if all bins together fall short.
  int before = 0;  ///< The count of the earlier bins.
  int count = 0;
};

/// A histogram that one warp scans in a single step.
struct bin_counts {
  static constexpr int size = 256;

  /// The spare bin takes what does not count, which is cheaper than a branch.
  alignas(16) std::uint32_t of_bin[size + 4];

  /// Every thread of the team calls it.
  template <class Team>
  LLMKIT_DETAIL_INLINE void clear(const Team& team) {
    for_each_index(team, size + 1, [&](int bin) { of_bin[bin] = 0; });
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void count_if(const Team& team, bool counts, int bin) {
    team.fetch_add(of_bin[counts ? bin : size], 1);
  }

  /// Collective over a warp, one lane of which writes `found`. `target` is 1 or more.
  template <class Warp>
  LLMKIT_DETAIL_INLINE void find_crossing(const Warp& warp, int target, bin_crossing& found) const {
    constexpr int each = size / Warp::size();
    const int first = warp.thread_rank() * each;
    int counts[each];
    int own = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < each; ++i) own += counts[i] = static_cast<int>(of_bin[first + i]);
    const int before = warp.exclusive_scan(own).before;
    bin_crossing last_reached;
    int running = before;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < each; ++i) {
      if (running < target) last_reached = {first + i, running, counts[i]};
      running += counts[i];
    }
    if (running < target) last_reached = {};
    if (before < target && (running >= target || warp.thread_rank() == Warp::size() - 1)) found = last_reached;
  }
};

/// Equal parts of a range, in rank order.
class key_bins {
 public:
  LLMKIT_DETAIL_INLINE explicit key_bins(key_range range)
      : top_(range.end - 1),
        size_(range.end - range.low),
        shift_(static_cast<int>(cuda::std::bit_width((size_ - 1) / bin_counts::size))) {}

  /// Counts `entry` if it is in the range.
  template <class Team>
  LLMKIT_DETAIL_INLINE void count(const Team& team, bin_counts& counts, key entry) const {
    const key depth = top_ - entry;
    counts.count_if(team, depth < size_, static_cast<int>(depth >> shift_));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range_of(int bin) const {
    const key depth = static_cast<key>(bin) << shift_;
    const key end = top_ + 1 - depth;
    return {end - smaller(size_ - depth, key{1} << shift_), end};
  }

 private:
  key top_;
  key size_;
  int shift_;
};

}  // namespace llmkit::detail
