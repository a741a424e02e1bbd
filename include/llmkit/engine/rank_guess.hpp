// Guesses a narrow range of keys that holds the entry of a given rank, from a sample (Floyd and Rivest, 1975).
//
// A guess decides the speed alone: the pass that follows counts exactly, and shows a miss.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/key_range.hpp>
#include <llmkit/engine/sweep.hpp>

namespace llmkit::detail {

/// The first `count` of the entries from the key `lowest` up.
struct row_prefix {
  key lowest = lowest_live_key;
  int count = 0;
};

/// The fixed part of the memory in which a team searches by counting.
struct count_storage {
  bin_counts bins;
  union {
    bin_counts other_bins;
    key finalists[shortlist_capacity];
  };
  bin_crossing found[2];
  key floor;
  std::uint32_t above;
  std::uint32_t listed;  ///< Goes on past the capacity, so that an overflow shows.
  std::uint32_t finalist_count;
  std::uint32_t broadcast[2];
};

struct count_space {
  count_storage* shared = nullptr;
  key* list = nullptr;
  int capacity = 0;  ///< Of the list.
};

/// `memory` is aligned to 16 bytes, and its list takes all that the fixed part leaves.
LLMKIT_DETAIL_INLINE count_space count_space_in(byte_span memory) {
  return {reinterpret_cast<count_storage*>(memory.data), reinterpret_cast<key*>(memory.data + sizeof(count_storage)),
          static_cast<int>((memory.size - sizeof(count_storage)) / sizeof(key))};
}

template <class Team, class Row>
class rank_guess {
 public:
  /// The range should hold at most `room` entries.
  LLMKIT_DETAIL_INLINE rank_guess(const Team& team, const Row& row, const count_space& space, row_prefix goal, int room)
      : team_(team), row_(row), space_(space), goal_(goal), gap_(gap_for(row.width, variance(), room)) {}

  /// Collective. It misses if the sample is off by more than `sigmas`. Meanwhile `span` is fetched.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range(float sigmas, [[maybe_unused]] tile_span span) const {
    if constexpr (requires { Row::quantile(0.5f); }) {
      return by_quantiles(margin(sigmas, variance()));
    } else {
      const float per_gap = rough_quotient(1, static_cast<float>(gap_));
      if (is_held()) {
        team_.sync();  // the list may still be in use
        draw([&](int i, key entry) { space_.list[i] = entry; });
      }
      row_.prefetch(team_, span);
      return by_sample(static_cast<float>(goal_.count) * per_gap, margin(sigmas, variance() * per_gap));
    }
  }

 private:
  /// The sample is taken in spots of neighbours, which share a load from memory.
  static constexpr int spot_width = 4;
  static constexpr int usual_sample = 4096;

  /// The entries of the row for each one in the sample.
  LLMKIT_DETAIL_INLINE static int gap_for(int width, float variance, int room) {
    // Solves `2 margin(4, variance / gap) gap = expected`. The size of the range varies, and so stays well below
    // `room`.
    const float expected = 0.62f * static_cast<float>(room);
    const float root = sqrtf(variance + expected / 4) - sqrtf(variance);
    const auto fitting = static_cast<int>(smaller(root * root, expected / 32));
    const int usual = (width + usual_sample - 1) / usual_sample;
    return fitting < 4 ? larger(usual / 8, smaller(usual, 32)) : smaller(usual, fitting);  // a second pass costs less
  }

  LLMKIT_DETAIL_INLINE static float margin(float sigmas, float variance) { return sigmas * sqrtf(variance) + 2; }

  /// Of the number of independent entries that reach a score, if that is `count` on average.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float variance() const {
    const auto count = static_cast<float>(goal_.count);
    return count * larger(0.0f, 1 - rough_quotient(count, static_cast<float>(row_.width)));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range by_quantiles(float margin) const {
    const float fewest = (static_cast<float>(goal_.count) - margin) / static_cast<float>(row_.width);
    const float most = (static_cast<float>(goal_.count) + margin) / static_cast<float>(row_.width);
    return {most < 1 ? make_key(Row::quantile(most), last_id) : goal_.lowest,
            fewest > 0 ? make_key(Row::quantile(fewest), last_id) : end_of_keys};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int sample_size() const {
    return (row_.width + spot_width * gap_ - 1) / (spot_width * gap_) * spot_width;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_held() const { return sample_size() <= space_.capacity; }

  /// Each stretch of the row gives one spot. Its place there is hashed, so that no period in the scores can meet it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int sampled_id(int i) const {
    const std::uint32_t spot = static_cast<std::uint32_t>(i) / spot_width;
    const std::uint32_t hashed = (spot * 0x9E3779B9u + 0x7F4A7C15u) * (2 * spot + 0x85EBCA6Bu);
    const auto gap = static_cast<std::uint32_t>(gap_);
    const auto place = static_cast<std::uint32_t>(std::uint64_t{hashed} * gap >> 32);
    return static_cast<int>((spot * gap + place) * spot_width + static_cast<std::uint32_t>(i) % spot_width);
  }

  /// Calls `use(i, key)` for this thread's share of the sample.
  template <class Use>
  LLMKIT_DETAIL_INLINE void draw(Use use) const {
    struct drawn {
      float score;
      int id;
    };
    const auto load = [&](int i) {
      const int id = sampled_id(i);
      return drawn{row_.at(smaller(id, row_.width - 1)), id};
    };
    sweep<8>(team_, sample_size(), load,
             [&](int i, drawn own) { use(i, own.id < row_.width ? make_key(clean(own.score), own.id) : 0); });
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_sampled(Visit visit) const {
    const auto use = [&](int /*i*/, key entry) { visit(entry); };
    if (is_held()) {
      sweep<4>(team_, sample_size(), [&](int i) { return space_.list[i]; }, use);
    } else {
      draw(use);
    }
  }

  /// One end of the guess: a range that holds the entry of the sample with some rank.
  struct edge {
    key_range range;
    int rank = 0;   ///< Within the range, from 1.
    int count = 0;  ///< The sample's entries in the range.

    LLMKIT_DETAIL_INLINE void narrow_to(const key_bins& bins, const bin_crossing& found) {
      range = found.bin < 0 ? key_range{range.low, range.low} : bins.range_of(found.bin);
      rank -= found.before;
      count = found.count;
    }
  };

  /// The ends are narrowed apart, because a heap of tied scores may lie at either.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range by_sample(float rank, float margin) const {
    const key_range all{goal_.lowest, end_of_keys};
    const auto first = static_cast<int>(rank - margin);
    edge upper{all, larger(first, 1), INT32_MAX};
    edge lower{all, static_cast<int>(rank + margin) + 2, INT32_MAX};
    LLMKIT_DETAIL_NO_UNROLL
    while (larger(upper.count, lower.count) > static_cast<int>(margin) / 4 + 1) narrow(upper, lower);
    return {lower.range.low, first < 1 ? end_of_keys : upper.range.end};
  }

  LLMKIT_DETAIL_INLINE void narrow(edge& upper, edge& lower) const {
    count_storage& s = *space_.shared;
    const key_bins upper_bins(upper.range);
    const key_bins lower_bins(lower.range);
    const bool are_apart = !upper.range.is_same_as(lower.range);
    s.bins.clear(team_);
    s.other_bins.clear(team_);
    team_.sync();
    for_each_sampled([&](key entry) {
      upper_bins.count(team_, s.bins.of_bin, entry);
      if (are_apart) lower_bins.count(team_, s.other_bins.of_bin, entry);
    });
    team_.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int which = team_.rank() / Team::warp_size; which < 2; which += Team::size() / Team::warp_size) {
      const bin_counts& counts = which == 1 && are_apart ? s.other_bins : s.bins;
      counts.find_crossing(team_.warp(), which == 0 ? upper.rank : lower.rank, s.found[which]);
    }
    team_.sync();
    upper.narrow_to(upper_bins, s.found[0]);
    lower.narrow_to(lower_bins, s.found[1]);
  }

  Team team_;
  const Row& row_;
  count_space space_;
  row_prefix goal_;
  int gap_;
};

}  // namespace llmkit::detail
