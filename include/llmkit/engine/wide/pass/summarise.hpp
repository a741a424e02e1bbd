// The one pass that reads every entry, and leaves each tile's maximum and, if asked, its sums.
#pragma once

#include <cfloat>
#include <cmath>
#include <llmkit/engine/wide/pass/summarise_tile.hpp>

namespace llmkit::detail {

template <class Row>
class summary_pass {
  using part = typename Row::part;

 public:
  LLMKIT_DETAIL_INLINE summary_pass(const Row& row, tile_summaries into) : row_(row), tiles_(row, into) {}

  /// Collective over each warp. Returns whether this thread met a NaN.
  template <class Stream>
  LLMKIT_DETAIL_INLINE bool run(Stream stream) {
    if (row_.fresh != summary::maxima || row_.has_overlay()) {
      with_maps(stream);
    } else {
      maxima_only(stream);
    }
    return saw_nan_;
  }

 private:
  /// The usual case, at one instruction an entry or less.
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
      tiles_.write_maximum(tile, own);
    }
  }

  template <class Stream>
  LLMKIT_DETAIL_INLINE void with_maps(Stream& stream) {
    const bool maps_revive = row_.fresh != summary::maxima && tiles_.lead_maps_revive();
    const overlay changes = Row::features::may_overlay ? row_.plain_overlay() : overlay{};
    LLMKIT_DETAIL_NO_UNROLL
    while (!stream.done()) {
      const int tile = stream.tile_if_first_lane();
      float own = stream.current().raw_max();
      part scores = stream.current().unpack();
      stream.advance();
      if (!(own <= FLT_MAX)) [[unlikely]] {
        own = clean_and_max(scores, own);
      }
      if (row_.has_overlay()) {
        changes.template lay_over<typename Row::features>(scores);
        own = scores.max();
      }
      const float best = tiles_.write_maximum(tile, own);
      if (row_.has_overlay() && row_.fresh == summary::maxima) continue;
      tiles_.write_sums(tile, scores, best, maps_revive);
    }
  }

  LLMKIT_DETAIL_INLINE float clean_and_max(part& scores, float raw_max) {
    saw_nan_ = saw_nan_ || std::isnan(raw_max);
    scores.make_clean();
    return scores.max();
  }

  const Row& row_;
  tile_summariser<Row> tiles_;
  bool saw_nan_ = false;
};

/// Collective. Summarises the tiles of `stream` into `into`, and tells each thread whether it met a NaN. The row has no
/// base maps, or a plain overlay.
template <class Row, class Stream>
LLMKIT_DETAIL_INLINE bool summarise(const Row& row, const Stream& stream, tile_summaries into) {
  bool saw_nan = false;
  with_widest_vectors([&] { saw_nan = summary_pass(row, into).run(stream); });
  return saw_nan;
}

/// Collective. Takes over summaries that the whole team can see, and finds the row's best tile. The maxima are read
/// many times, so if it `copies` them they move into the storage. The sums stay where they are.
template <class Row, class MaximumOf>
LLMKIT_DETAIL_INLINE void adopt_summaries(Row& row, float* sums, bool copies, MaximumOf maximum_of) {
  float best = removed;
  int best_tile = 0;
  const auto adopt = [&](int tile, float maximum) {
    if (copies) row.shared().pass.maxima[tile] = maximum;
    best_tile = maximum > best ? tile : best_tile;
    best = max_of_numbers(best, maximum);
  };
  LLMKIT_DETAIL_NO_UNROLL
  for (int tile = row.team.thread_rank(); tile < row.tiles(); tile += 2 * Row::team_type::size()) {
    // Two loads before either is used: after a split, each turn is a trip to L2.
    const int next = tile + Row::team_type::size();
    const float first = maximum_of(tile);
    const float second = next < row.tiles() ? maximum_of(next) : removed;
    adopt(tile, first);
    if (next < row.tiles()) adopt(next, second);
  }
  const key winner = row.team.max(make_key(best, best_tile));
  row.summaries.sums = sums;
  row.best_base = score_of(winner);
  row.best = row.mapped(row.best_base);
  row.best_tile = id_of(winner);
}

/// Collective. For summaries that lie in one place.
template <class Row>
LLMKIT_DETAIL_INLINE void adopt_summaries(Row& row, tile_summaries from) {
  adopt_summaries(row, from.sums, from.maxima != row.summaries.maxima, [&](int tile) { return from.maxima[tile]; });
}

}  // namespace llmkit::detail
