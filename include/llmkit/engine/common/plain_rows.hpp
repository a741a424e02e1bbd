// Rows of scores that no stage has changed: those in memory, and those that are made of noise.
//
// Each has a `width`; `at(id)`, a score that may be NaN or +inf; and `for_each_part(team, span, visit)`, which is
// collective over each warp, calls `visit(clean part, is_repeat)`, and tells each thread whether it met a NaN. A repeat
// keeps a warp converged when some of its lanes have no tile left.
#pragma once

#include <cfloat>
#include <cmath>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/common/tile_stream.hpp>

namespace llmkit::detail {

/// Returns whether there was a NaN. A sum shows any NaN or +inf, at the cheapest instruction that there is.
template <class Part>
LLMKIT_DETAIL_INLINE bool clean_if_needed(Part& part) {
  if (part.sum() <= FLT_MAX) [[likely]] {
    return false;
  }
  bool saw_nan = false;
  transform_in_turns(part.scores, [&](float score, int /*i*/) {
    saw_nan |= std::isnan(score);
    return clean(score);
  });
  return saw_nan;
}

template <class Team, class T>
struct stored_row {
  const T* scores = nullptr;
  int width = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE float at(int id) const { return widen<T>(load_bits<Team::input>(scores + id)); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE stored_row from(int id) const { return {scores + id, width - id}; }

  /// Starts to fetch what `for_each_part` reads first.
  LLMKIT_DETAIL_INLINE void prefetch(const Team& team, tile_span span) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int turn = 0; turn < 2; ++turn) {
      const int tile = span.begin + (team.thread_rank() + turn * Team::size()) / Team::tile_lanes;
      if (tile < span.end)
        loaded_by<Team, T>::prefetch_tile(scores, width, tile, team.thread_rank() % Team::tile_lanes);
    }
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_stream<Team, T> stream_of(const Team& team, tile_span span) const {
    return {team, scores, width, span, Team::warp_size == 1 ? cpu_turns_ahead : 1};
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE bool for_each_part(const Team& team, tile_span span, Visit visit) const {
    bool saw_nan = false;
    auto stream = stream_of(team, span);
    LLMKIT_DETAIL_NO_UNROLL
    while (!stream.done()) {
      const bool is_repeat = stream.is_repeat();
      auto part = stream.current().unpack();
      stream.advance();
      saw_nan |= clean_if_needed(part);
      visit(part, is_repeat);
    }
    return saw_nan;
  }
};

/// An id's score is its Exp(1) variable, negated.
template <class Team>
struct noise_row {
  row_noise noise;
  int width = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE float at(int id) const { return -noise.variable(id); }

  /// The score that an entry exceeds with this probability.
  [[nodiscard]] LLMKIT_DETAIL_INLINE static float quantile(float probability) { return log1pf(-probability); }

  template <class Visit>
  LLMKIT_DETAIL_INLINE bool for_each_part(const Team& team, tile_span span, Visit visit) const {
    using part_type = tile_part<float, Team::tile_lanes>;
    const int in_warp = team.thread_rank() % Team::warp_size / Team::tile_lanes;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = span.begin + team.thread_rank() / Team::tile_lanes; tile - in_warp < span.end;
         tile += Team::size() / Team::tile_lanes) {
      const row_noise::tile_least least = noise.least_in(tile);
      part_type part{{}, part_type::layout::first_id(tile, team.thread_rank() % Team::tile_lanes)};
      transform_in_turns(part.scores, [&](float /*none*/, int i) {
        const float score = -noise.variable(part.id(i), least);
        return part.id(i) < width ? score : removed;
      });
      visit(part, tile >= span.end);
    }
    return false;
  }
};

}  // namespace llmkit::detail
