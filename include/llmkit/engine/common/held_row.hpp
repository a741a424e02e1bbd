// A block's part of a row that it looks at more than once, and the bins for a histogram of the whole row.
#pragma once

#include <cfloat>
#include <llmkit/engine/common/cluster_histogram.hpp>
#include <llmkit/engine/common/exact_bins.hpp>
#include <llmkit/engine/common/plain_rows.hpp>

namespace llmkit::detail {

/// The first turn's scores stay in registers. Unless they are known to be all, further turns are read again each time.
template <class Team, class T, bool IsOneTurn = false>
class held_row {
 public:
  using part = tile_part<T, Team::tile_lanes>;

  /// `start` is the stream of `span`, which has not advanced.
  LLMKIT_DETAIL_INLINE held_row(const Team& team, const stored_row<Team, T>& row, tile_span span,
                                const tile_stream<Team, T>& start)
      : team_(team),
        row_(row),
        rest_{span.begin + Team::size() / Team::tile_lanes, span.end},
        first_(start.current().unpack()),
        has_first_(!start.done()),
        is_repeat_(start.is_repeat()),
        saw_nan_(clean_if_needed(first_)) {}

  /// Collective over each warp. It is that of a plain row; see plain_rows.hpp.
  template <class Visit>
  LLMKIT_DETAIL_INLINE bool for_each_part(Visit visit) const {
    if (has_first_) visit(first_, is_repeat_);
    if (IsOneTurn || rest_.begin >= rest_.end) [[likely]] {
      return saw_nan_;
    }
    return row_.for_each_part(team_, {opaque(rest_.begin), rest_.end}, visit) || saw_nan_;
  }

 private:
  Team team_;
  stored_row<Team, T> row_;
  tile_span rest_;
  part first_;
  bool has_first_;
  bool is_repeat_;
  bool saw_nan_;
};

using row_bins = exact_bins<cluster_histogram::size>;

/// This lane's score of a sample of 32, which is the same in every warp of every block.
template <class Warp, class Row>
LLMKIT_DETAIL_INLINE float sample_of(const Warp& warp, const Row& row) {
  const auto stretch = static_cast<unsigned>(2 * warp.thread_rank() + 1);
  return row.at(static_cast<int>(stretch * static_cast<unsigned>(row.width) / (2 * Warp::warp_size)));
}

/// Collective over one warp. Bins from `below` the sample's best score to `above` it, in units of the sample's spread.
/// They decide the speed alone.
template <class Warp>
LLMKIT_DETAIL_INLINE row_bins bins_around(const Warp& warp, float sampled, float below, float above) {
  constexpr float lowest = -0x1p15f;  // callers mask with huge negative scores, which say nothing of the others
  const std::uint32_t ordinal = ordinal_of(clean(sampled));
  const float best = score_at_ordinal(warp.max_word(ordinal));
  const float least = score_at_ordinal(~warp.max_word(sampled > lowest ? ~ordinal : ~ordinal_of(FLT_MAX)));
  const float spread = max_of_numbers(best - least, 0);
  return {multiply_add(spread, -below, best), multiply_add(spread, above, best)};
}

}  // namespace llmkit::detail
