// The one pass that reads every entry, and leaves each tile's maximum and, if asked, its sum.
#pragma once

#include <cfloat>
#include <cmath>
#include <llmkit/engine/wide_row.hpp>
#include <llmkit/team/widest_vectors.hpp>

namespace llmkit::detail {

/// Hands each thread its parts of a span of tiles in turn. It starts to load when it is made, and prefetches
/// `turns_ahead` of its loads.
template <class Team, class T>
class tile_stream {
  using loaded = loaded_part<T, Team::tile_lanes>;

 public:
  LLMKIT_DETAIL_INLINE tile_stream(const Team& team, const T* row, int width, tile_span span, int turns_ahead)
      : row_(row),
        turns_ahead_(turns_ahead),
        width_(smaller(width, span.end * tile_width)),
        last_(span.end - 1),
        lane_(team.rank() % Team::tile_lanes),
        tile_(span.begin + team.rank() / Team::tile_lanes),
        stop_(opaque(span.end + team.rank() % Team::warp_size / Team::tile_lanes)) {
    if (done()) return;
    load();
    prefetch(1);
  }

  /// The same for a whole warp: lanes with no tile left get the last one again, so that shuffles stay converged.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool done() const { return tile_ >= stop_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int tile() const { return tile_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool speaks_for_tile() const { return lane_ == 0 && tile_ <= last_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE const loaded& current() const { return loaded_; }

  LLMKIT_DETAIL_INLINE void advance() {
    tile_ = opaque(tile_ + stride());
    if (!done()) load();
    prefetch(turns_ahead_);
  }

 private:
  LLMKIT_DETAIL_INLINE static int stride() { return Team::size() / Team::tile_lanes; }

  LLMKIT_DETAIL_INLINE void load() { loaded_.load(row_, width_, smaller(tile_, last_), lane_); }

  LLMKIT_DETAIL_INLINE void prefetch(int turns) const {
    loaded::prefetch_tile(row_, width_, tile_ + turns * stride(), lane_);
  }

  const T* row_;
  int turns_ahead_;
  int width_;
  int last_;
  int lane_;
  int tile_;
  int stop_;
  loaded loaded_;
};

template <class Team, class Plan, class T>
LLMKIT_DETAIL_INLINE bool summarise_tiles(const wide_row<Team, Plan, T>& row, tile_stream<Team, T> stream,
                                          tile_summaries into) {
  const auto across_tile = [&](float own, auto combine) {
    return row.team.template reduce_lanes<Team::tile_lanes>(own, combine);
  };
  bool saw_nan = false;
  const auto clean_and_max = [&](auto& scores, float raw_max) {
    saw_nan = saw_nan || std::isnan(raw_max);
    scores.make_clean();
    return scores.max();
  };
  const auto max = [](float a, float b) { return max_of_numbers(a, b); };
  if (!row.has_sums && (!Plan::may_reorder || row.base_maps == 0)) {
    // The usual case, in a loop of its own: the next loads can start as soon as the thread has its own maximum.
    LLMKIT_DETAIL_NO_UNROLL
    while (!stream.done()) {
      float own = stream.current().raw_max();
      if (!(own <= FLT_MAX)) [[unlikely]] {
        auto scores = stream.current().unpack();
        own = clean_and_max(scores, own);
      }
      const int tile = stream.speaks_for_tile() ? stream.tile() : -1;
      stream.advance();
      const float best = across_tile(own, max);
      if (tile >= 0) into.maxima[tile] = best;
    }
    return saw_nan;
  }

  // Most maps take -inf to -inf or NaN, which weigh nothing. Only the others need to be told which entries are live.
  using subset = typename wide_row<Team, Plan, T>::part::subset;
  using mapped_part = typename wide_row<Team, Plan, T>::mapped_part;
  float probe[] = {removed};
  auto probe_is_live = part_subset<1>::all();
  row.steps.map_in_order(first_of(row.lead_maps), probe, probe_is_live);
  const bool removed_stay_removed = !(probe[0] > removed);

  LLMKIT_DETAIL_NO_UNROLL
  while (!stream.done()) {
    float best = stream.current().raw_max();
    auto scores = stream.current().unpack();
    const int tile = stream.speaks_for_tile() ? stream.tile() : -1;
    stream.advance();
    if (!(best <= FLT_MAX)) [[unlikely]] {
      best = clean_and_max(scores, best);
    }
    if (Plan::may_reorder && row.base_maps != 0) {
      row.to_base(scores);
      best = scores.max();
    }
    best = across_tile(best, max);
    if (tile >= 0) into.maxima[tile] = best;
    if (!Plan::may_reorder || row.has_sums) {
      auto live = removed_stay_removed ? subset::all() : scores.from(lowest_live_key);
      row.steps.map_in_order(row.lead_maps, scores.scores, live);
      const float own = mapped_part{scores, live}.weights(row.mapped(best)).sum();
      const float sum = across_tile(own, [](float a, float b) { return a + b; });
      if (tile >= 0) into.sums[tile] = sum;
    }
  }
  return saw_nan;
}

/// Collective. Summarises the tiles of `stream` into `into`, and tells each thread whether it met a NaN.
template <class Row, class Stream>
LLMKIT_DETAIL_INLINE bool summarise(const Row& row, const Stream& stream, tile_summaries into) {
  bool saw_nan = false;
  with_widest_vectors([&] { saw_nan = summarise_tiles(row, stream, into); });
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
