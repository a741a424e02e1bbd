// Histograms in a team's storage, whose bins are in rank order, and the ways to part keys or scores into bins.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/key_range.hpp>
#include <llmkit/engine/common/mass.hpp>
#include <llmkit/engine/common/sweep.hpp>

namespace llmkit::detail {

/// The bin in which a running weight reaches a target.
template <class Weight>
struct bin_crossing {
  int bin;        ///< -1 if all bins together fall short.
  Weight before;  ///< Of the earlier bins.
  Weight inside;
};

/// `Weight` is `int` for counts, or `std::uint64_t`.
template <int Bins, class Weight>
struct histogram {
  using weight = Weight;
  using crossing = bin_crossing<Weight>;
  static constexpr int size = Bins;
  static constexpr bool has_halves = sizeof(Weight) == 8;

  /// Shared memory has no 64-bit add. The spare bin takes what does not count, which is cheaper than a branch.
  alignas(16) std::uint32_t halves[has_halves ? 2 : 1][Bins + 4];
  crossing found;

  /// Every thread of the team calls it.
  template <class Team>
  LLMKIT_DETAIL_INLINE void clear(const Team& team) {
    for_each_index(team, Bins + 1, [&](int bin) {
      for (auto& words : halves) words[bin] = 0;
    });
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void count_if(const Team& team, bool counts, int bin) {
    team.fetch_add(halves[0][counts ? bin : Bins], 1);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE Weight operator[](int bin) const {
    return static_cast<Weight>((has_halves ? std::uint64_t{halves[has_halves][bin]} << 32 : 0) | halves[0][bin]);
  }

  LLMKIT_DETAIL_INLINE void set(int bin, std::uint64_t sum)
    requires has_halves
  {
    halves[0][bin] = static_cast<std::uint32_t>(sum);
    halves[1][bin] = static_cast<std::uint32_t>(sum >> 32);
  }

  /// Collective. One thread writes `into`. `target` is 1 or more.
  template <class Team>
  LLMKIT_DETAIL_INLINE void find_crossing(const Team& team, Weight target, crossing& into) const {
    const int each = (Bins + Team::size() - 1) / Team::size();
    const int first = team.thread_rank() * each;
    const auto for_each_own = [&](auto visit) {
      if constexpr (has_halves) {
        LLMKIT_DETAIL_NO_UNROLL
        for (int bin = first; bin < smaller(first + each, Bins); ++bin) visit(bin, (*this)[bin]);
      } else {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < each; ++i) visit(first + i, (*this)[first + i]);
      }
    };
    Weight own = 0;
    for_each_own([&](int /*bin*/, Weight inside) { own += inside; });
    const Weight before = team.exclusive_sum(own);
    crossing last_reached{-1, 0, 0};
    Weight running = before;
    for_each_own([&](int bin, Weight inside) {
      if (running < target) last_reached = {bin, running, inside};
      running += inside;
    });
    if (running < target) last_reached = {-1, 0, 0};
    if (before < target && (running >= target || team.thread_rank() == Team::size() - 1)) into = last_reached;
  }

  /// Collective. `find_crossing` for the whole team, between two syncs. One warp scans a histogram of counts.
  template <class Team>
  LLMKIT_DETAIL_INLINE crossing crossing_of(const Team& team, Weight target) {
    team.sync();
    if constexpr (has_halves) {
      find_crossing(team, target, found);
    } else if (team.thread_rank() < Team::warp_size) {
      find_crossing(team.warp(), target, found);
    }
    team.sync();
    return found;
  }
};

using count_histogram = histogram<256, int>;
using mass_histogram = histogram<1024, std::uint64_t>;

/// One thread's additions to a histogram. A run of masses in one bin takes one atomic, which spares equal and sorted
/// rows their contention.
template <class Team, class Histogram>
class bin_adder {
  using weight = typename Histogram::weight;

 public:
  LLMKIT_DETAIL_INLINE bin_adder(const Team& team, Histogram& bins) : team_(team), bins_(bins) {}

  /// Collective. Starts from an empty histogram, whose memory may have been in use.
  LLMKIT_DETAIL_INLINE static bin_adder cleared(const Team& team, Histogram& bins) {
    team.sync();
    bins.clear(team);
    team.sync();
    return {team, bins};
  }

  /// In a histogram of counts, `amount` is 1.
  LLMKIT_DETAIL_INLINE void add_if(bool counts, int bin, [[maybe_unused]] weight amount) {
    if constexpr (!Histogram::has_halves) {
      bins_.count_if(team_, counts, bin);
    } else if (counts) {
      if (bin != run_bin_) end_run();
      run_bin_ = bin;
      run_weight_ += amount;
    }
  }

  /// Collective.
  LLMKIT_DETAIL_INLINE typename Histogram::crossing crossing_of(weight target) {
    if constexpr (Histogram::has_halves) end_run();
    return bins_.crossing_of(team_, target);
  }

 private:
  LLMKIT_DETAIL_INLINE void end_run() {
    add_in_halves(team_, bins_.halves[0][run_bin_], bins_.halves[1][run_bin_], run_weight_);
    run_weight_ = 0;
  }

  Team team_;
  Histogram& bins_;
  int run_bin_ = 0;
  weight run_weight_ = 0;
};

/// Parts of a range of keys, each as wide as a power of two.
template <int Bins>
class key_bins {
 public:
  LLMKIT_DETAIL_INLINE explicit key_bins(key_range range)
      : range_(range), shift_(static_cast<int>(cuda::std::bit_width((range.end - 1 - range.low) / Bins))) {}

  /// For a key in the range.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int of(key entry) const {
    return static_cast<int>((range_.end - 1 - entry) >> shift_);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range range_of(int bin) const {
    const key end = range_.end - (static_cast<key>(bin) << shift_);
    return {end - smaller(end - range_.low, key{1} << shift_), end};
  }

 private:
  key_range range_;
  int shift_;
};

/// Bins of equal width in score, from `top` down; the last takes all that lies lower. Keys crowd around zero, so these
/// part a row far better.
template <int Bins>
struct score_bins {
  float top = 0;
  float width = 0;
  float per_unit = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int of(float score) const {
    constexpr float rounder = 0x1p23f;  // adding it leaves the nearest integer in the low bits
    const float depth = min_of_numbers((top - score) * per_unit, Bins - 1);
    return static_cast<int>(cuda::std::bit_cast<std::uint32_t>(depth + rounder) % Bins);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float middle_of(int bin) const {
    return clean(top - static_cast<float>(bin) * width);
  }

  /// About the score between `bin` and the next.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float border_below(int bin) const {
    return clean(top - (static_cast<float>(bin) + 0.5f) * width);
  }
};

}  // namespace llmkit::detail
