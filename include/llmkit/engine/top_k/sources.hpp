// The batches that can be selected from by counting alone: of each row, a prefix in rank order stays.
//
// Each has `rows()`, `width()`, `is_padding(row)`, `scores_of(team, row)`, which gives a plain row, `prefix_of(team,
// row, width)`, which is collective over each warp, and `mapped(row, score)`.
#pragma once

#include <cfloat>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/chain/bind.hpp>
#include <llmkit/engine/common/count_space.hpp>
#include <llmkit/engine/common/plain_rows.hpp>
#include <llmkit/engine/common/score_search.hpp>

namespace llmkit::detail {

template <class Stages>
inline constexpr bool all_keep_prefix = false;

template <class... Stages>
inline constexpr bool all_keep_prefix<type_set<Stages...>> = (keeps_prefix<bound_t<Stages>> && ...);

template <class Chain>
concept runs_by_counting = all_keep_prefix<typename link_traits<Chain>::stages>;

/// In place of the count of a row whose stage broke its promise of `only_counts`.
inline constexpr int refused_count = -1;

template <class T>
LLMKIT_DETAIL_INLINE window window_in(const batch<T>& input, const window_bounds& bounds, int row) {
  return row < input.live_rows[0] ? bounds.of(row, input.scores.width) : window{};
}

template <runs_by_counting Chain, class T>
struct chain_source {
  batch<T> input;
  window_bounds bounds;
  rng noise;
  Chain chain;

  [[nodiscard]] LLMKIT_HOST_DEVICE int rows() const { return input.scores.count; }
  [[nodiscard]] LLMKIT_HOST_DEVICE int width() const { return input.scores.width; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_padding(int row) const { return row >= input.live_rows[0]; }

  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE stored_row<Team, T> scores_of(const Team& /*team*/, int row) const {
    const window own = window_in(input, bounds, row);
    return {input.scores.row(row) + own.start, own.width};
  }

  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE row_prefix prefix_of(const Team& team, int row, int width) const {
    row_prefix prefix{lowest_score_left(team, FLT_MAX, [&](float score) { return mapped(row, score); }), width};
    for_each_stage(row, [&]<class Bound>([[maybe_unused]] const Bound& stage) {
      if constexpr (rule<Bound>) {
        const cut_request request = cut_access::unwrap(stage.cut(row_stats{.index = row}));
        if (request.kind == cut_kind::all) return;
        prefix.count = smaller(prefix.count, request.kind == cut_kind::first ? request.count : refused_count);
      }
    });
    return prefix;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float mapped(int row, float score) const {
    for_each_stage(row, [&]<class Bound>([[maybe_unused]] const Bound& stage) {
      if constexpr (map<Bound>) {
        if (score != removed) score = clean(static_cast<float>(stage(score, coord{row, 0})));
      }
    });
    return score;
  }

 private:
  /// Calls `visit` with each stage that is on, bound to the row.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_stage(int row, Visit visit) const {
    for (int position = 0; position < link_traits<Chain>::size(chain, row); ++position) {
      link_traits<Chain>::visit(chain, row, position, [&](const auto& stage) {
        if (const auto& bound = bind_stage(stage, row, noise); is_on(bound, row)) visit(bound);
      });
    }
  }
};

/// The `size` ids of each row with the least noise.
struct subset_source {
  int row_count = 0;
  int row_width = 0;
  int size = 0;
  rng noise;

  [[nodiscard]] LLMKIT_HOST_DEVICE int rows() const { return row_count; }
  [[nodiscard]] LLMKIT_HOST_DEVICE int width() const { return row_width; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool is_padding(int /*row*/) { return false; }

  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE noise_row<Team> scores_of(const Team& /*team*/, int row) const {
    return {row_noise(noise, row), row_width};
  }

  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE row_prefix prefix_of(const Team& /*team*/, int /*row*/, int /*width*/) const {
    return {.count = size};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE static float mapped(int /*row*/, float score) { return score; }
};

/// No stage is bound to a padding row, whose parameters may be stale.
template <class Team, class Source>
LLMKIT_DETAIL_INLINE row_prefix prefix_unless_empty(const Team& team, const Source& source, int row, int width) {
  return width > 0 ? source.prefix_of(team, row, width) : row_prefix{};
}

/// The status of a row that has nothing to select from, or whose prefix has the `refused_count`.
LLMKIT_DETAIL_INLINE row_status status_of_skipped(bool is_padding, bool is_refused = false) {
  if (is_padding) return row_status::ok;
  return status_of_dead(is_refused);
}

}  // namespace llmkit::detail
