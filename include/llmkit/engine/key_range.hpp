// Ranges of keys, and histograms that count the keys in one.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/keys.hpp>
#include <llmkit/engine/storage.hpp>
#include <llmkit/engine/sweep.hpp>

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
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_same_as(key_range other) const {
    return low == other.low && end == other.end;
  }
};

/// Equal parts of a range, in rank order.
class key_bins {
 public:
  LLMKIT_DETAIL_INLINE explicit key_bins(key_range range)
      : top_(range.end - 1),
        size_(range.end - range.low),
        shift_(static_cast<int>(cuda::std::bit_width((size_ - 1) / histogram_bins))) {}

  /// Counts `entry` if it is in the range.
  template <class Team>
  LLMKIT_DETAIL_INLINE void count(const Team& team, std::uint32_t* counts, key entry) const {
    if (const key depth = top_ - entry; depth < size_) team.fetch_add(counts[static_cast<int>(depth >> shift_)], 1);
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

/// The bin in which a running count reaches a target.
struct bin_crossing {
  int bin = -1;    ///< -1 if all bins together fall short.
  int before = 0;  ///< The count of the earlier bins.
  int count = 0;
};

struct bin_counts {
  struct alignas(16) quad {
    std::uint32_t counts[4];
  };

  union {
    std::uint32_t of_bin[histogram_bins];
    quad quads[histogram_bins / 4];
  };

  /// Every thread of the team calls it.
  template <class Team>
  LLMKIT_DETAIL_INLINE void clear(const Team& team) {
    for_each_index(team, histogram_bins / 4, [&](int i) { quads[i] = {}; });
  }

  /// Collective over a warp, one lane of which writes `found`. `target` is 1 or more.
  template <class Warp>
  LLMKIT_DETAIL_INLINE void find_crossing(const Warp& warp, int target, bin_crossing& found) const {
    if constexpr (Warp::size() == 1) {
      int bin = 0;
      int before = 0;
      while (bin < histogram_bins && before + count_in(bin) < target) before += count_in(bin++);
      found = bin < histogram_bins ? bin_crossing{bin, before, count_in(bin)} : bin_crossing{};
    } else {
      // First among runs of 32 bins, and then within one.
      const int of_run = count_in_run(warp.rank());
      const bool is_short = warp.exclusive_sum(of_run) + of_run < target;
      const int run = cuda::std::popcount(warp.lanes_where(is_short));
      if (run == Warp::size()) {
        if (warp.rank() == 0) found = {};
        return;
      }
      const int bin = run * Warp::size() + warp.rank();
      const int before = warp.total(is_short ? of_run : 0) + warp.exclusive_sum(count_in(bin));
      if (before < target && before + count_in(bin) >= target) found = {bin, before, count_in(bin)};
    }
  }

 private:
  static_assert(histogram_bins == 32 * 32);

  [[nodiscard]] LLMKIT_DETAIL_INLINE int count_in(int bin) const { return static_cast<int>(of_bin[bin]); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int count_in_run(int run) const {
    std::uint32_t sum = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < 8; ++i) {
      const quad four = quads[8 * run + ((i + run) & 7)];  // neighbouring lanes start in different banks
      sum += four.counts[0] + four.counts[1] + four.counts[2] + four.counts[3];
    }
    return static_cast<int>(sum);
  }
};

}  // namespace llmkit::detail
