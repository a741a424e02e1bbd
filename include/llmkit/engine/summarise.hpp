// The one pass that reads every entry, and leaves each tile's maximum and, if asked, its sum.
#pragma once

#include <cfloat>
#include <cmath>
#include <llmkit/engine/tile_stream.hpp>
#include <llmkit/engine/wide_row.hpp>
#include <llmkit/team/widest_vectors.hpp>

namespace llmkit::detail {

template <class Row>
class summary_pass {
  using part = typename Row::part;

 public:
  LLMKIT_DETAIL_INLINE summary_pass(const Row& row, tile_summaries into) : row_(row), into_(into) {}

  /// Collective over each warp. Returns whether this thread met a NaN.
  template <class Stream>
  LLMKIT_DETAIL_INLINE bool run(Stream stream) {
    if (row_.has_sums || row_.has_base_maps()) {
      with_maps(stream);
    } else {
      maxima_only(stream);
    }
    return saw_nan_;
  }

 private:
  /// The usual case, at one instruction an entry.
  template <class Stream>
  LLMKIT_DETAIL_INLINE void maxima_only(Stream& stream) {
    LLMKIT_DETAIL_NO_UNROLL
    while (!stream.done()) {
      const int tile = stream.tile_if_first_lane();
      float own = stream.current().raw_max();
      if (!(own <= FLT_MAX)) [[unlikely]] {
        part scores = stream.current().unpack();
        own = clean_and_max(scores, own);
      }
      stream.advance();
      write_maximum(tile, own);
    }
  }

  template <class Stream>
  LLMKIT_DETAIL_INLINE void with_maps(Stream& stream) {
    const bool needs_mask = lead_maps_revive();
    LLMKIT_DETAIL_NO_UNROLL
    while (!stream.done()) {
      const int tile = stream.tile_if_first_lane();
      float own = stream.current().raw_max();
      part scores = stream.current().unpack();
      stream.advance();
      if (!(own <= FLT_MAX)) [[unlikely]] {
        own = clean_and_max(scores, own);
      }
      if (row_.has_base_maps()) {
        row_.to_base(scores);
        own = scores.max();
      }
      const float best = write_maximum(tile, own);
      if (row_.has_base_maps() && !row_.has_sums) continue;

      auto live = needs_mask ? scores.from(lowest_live_key) : part::subset::all();
      row_.steps.map_in_order(row_.lead_maps, scores.scores, live);
      const part weights = typename Row::mapped_part{scores, live}.weights(row_.mapped(best));
      const float sum = across_tile(weights.sum(), [](float a, float b) { return a + b; });
      if (tile >= 0) into_.sums[tile] = sum;
    }
  }

  /// Most maps take -inf to -inf or NaN, which weigh nothing. Only the others must be told which entries are live.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool lead_maps_revive() const {
    float score[] = {removed};
    auto live = part_subset<1>::all();
    row_.steps.map_in_order(first_of(row_.lead_maps), score, live);
    return score[0] > removed;
  }

  LLMKIT_DETAIL_INLINE float clean_and_max(part& scores, float raw_max) {
    saw_nan_ = saw_nan_ || std::isnan(raw_max);
    scores.make_clean();
    return scores.max();
  }

  LLMKIT_DETAIL_INLINE float write_maximum(int tile, float own) const {
    const float best = across_tile(own, [](float a, float b) { return max_of_numbers(a, b); });
    if (tile >= 0) into_.maxima[tile] = best;
    return best;
  }

  template <class Combine>
  LLMKIT_DETAIL_INLINE float across_tile(float own, Combine combine) const {
    return row_.team.template reduce_lanes<Row::team_type::tile_lanes>(own, combine);
  }

  const Row& row_;
  tile_summaries into_;
  bool saw_nan_ = false;
};

/// Collective. Summarises the tiles of `stream` into `into`, and tells each thread whether it met a NaN.
template <class Row, class Stream>
LLMKIT_DETAIL_INLINE bool summarise(const Row& row, const Stream& stream, tile_summaries into) {
  bool saw_nan = false;
  with_widest_vectors([&] { saw_nan = summary_pass(row, into).run(stream); });
  return saw_nan;
}

/// Collective. Takes over the summaries in `from`, which the whole team can see, and finds the row's best tile.
/// The maxima are read many times, so they move into the storage if they fit. The sums stay where they are.
template <class Row>
LLMKIT_DETAIL_INLINE void adopt_summaries(Row& row, tile_summaries from) {
  const bool copies = from.maxima != row.summaries.maxima;
  float best = removed;
  int best_tile = 0;
  const auto adopt = [&](int tile, float maximum) {
    if (copies) row.shared().maxima[tile] = maximum;
    best_tile = maximum > best ? tile : best_tile;
    best = max_of_numbers(best, maximum);
  };
  LLMKIT_DETAIL_NO_UNROLL
  for (int tile = row.team.rank(); tile < row.tiles(); tile += 2 * Row::team_type::size()) {
    // Two loads before either is used: after a split, each turn is a trip to L2.
    const int next = tile + Row::team_type::size();
    const float first = from.maxima[tile];
    const float second = next < row.tiles() ? from.maxima[next] : removed;
    adopt(tile, first);
    if (next < row.tiles()) adopt(next, second);
  }
  const key winner = row.team.max(make_key(best, best_tile));
  row.summaries.sums = from.sums;
  row.best_base = score_of(winner);
  row.best = row.mapped(row.best_base);
  row.best_tile = id_of(winner);
}

}  // namespace llmkit::detail
