// A histogram of 64-bit weights in a team's storage, whose bins are in rank order.
#pragma once

#include <cstdint>
#include <llmkit/engine/wide/storage.hpp>

namespace llmkit::detail {

template <class Team>
class histogram {
 public:
  /// Collective. It starts empty.
  LLMKIT_DETAIL_INLINE histogram(const Team& team, row_storage& shared) : team_(team), shared_(shared) {
    team.sync();
    for (int bin = team.thread_rank(); bin < histogram_bins; bin += Team::size()) {
      shared.histogram[0][bin] = shared.histogram[1][bin] = 0;
    }
    if (team.thread_rank() == 0) {
      shared.histogram[0][histogram_bins] = 0;
      shared.broadcast[0] = ~std::uint64_t{0};
    }
    team.sync();
  }

  /// Without a branch, so that the work for many entries overlaps.
  LLMKIT_DETAIL_INLINE void count_if(bool counts, int bin) {
    team_.fetch_add(shared_.histogram[0][counts ? bin : histogram_bins], 1);
  }

  /// A run in one bin takes one atomic, which spares equal and sorted rows their contention.
  LLMKIT_DETAIL_INLINE void add(int bin, std::uint64_t weight) {
    if (bin != run_bin_) end_run();
    run_bin_ = bin;
    run_weight_ += weight;
  }

  /// Collective. Returns the bin in which the running weight reaches `target`, and takes the earlier bins' weight off
  /// that; or returns -1.
  LLMKIT_DETAIL_INLINE int crossing_bin(std::uint64_t& target) {
    end_run();
    team_.sync();
    const int bins_each = (histogram_bins + Team::size() - 1) / Team::size();
    const int first = team_.thread_rank() * bins_each;
    std::uint64_t own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int bin = first; bin < smaller(first + bins_each, histogram_bins); ++bin) own += weight_in(bin);
    std::uint64_t before = team_.exclusive_sum(own);
    if (before < target && before + own >= target) {
      int bin = first;
      LLMKIT_DETAIL_NO_UNROLL
      while (before + weight_in(bin) < target) before += weight_in(bin++);
      shared_.broadcast[0] = static_cast<std::uint64_t>(bin);
      shared_.broadcast[1] = before;
    }
    team_.sync();
    const auto bin = static_cast<int>(shared_.broadcast[0]);
    if (bin >= 0) target -= shared_.broadcast[1];
    return bin;
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint64_t weight_in(int bin) const {
    return std::uint64_t{shared_.histogram[1][bin]} << 32 | shared_.histogram[0][bin];
  }

  LLMKIT_DETAIL_INLINE void end_run() {
    add_in_halves(team_, shared_.histogram[0][run_bin_], shared_.histogram[1][run_bin_], run_weight_);
    run_weight_ = 0;
  }

  Team team_;
  row_storage& shared_;
  int run_bin_ = 0;
  std::uint64_t run_weight_ = 0;
};

}  // namespace llmkit::detail
