// Answers what stages ask about a wide row.
#pragma once

#include <cmath>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/survey.hpp>
#include <llmkit/engine/wide/filters.hpp>
#include <llmkit/engine/wide/pass/resummarise.hpp>

namespace llmkit::detail {

/// Collective. The sum of the live scores.
template <class Row>
LLMKIT_DETAIL_OUTLINE float wide_sum(Row row) {
  return measure_sum(row.team, [&](auto visit) { for_each_within(row, INFINITY, [](float) { return true; }, visit); });
}

/// Collective. It reads entry by entry: routers' rows are seldom wide, and a pass by tiles takes ten times the code.
template <class Row, surveys Stage>
LLMKIT_DETAIL_OUTLINE Stage after_wide_survey(Row row, Stage stage) {
  return stage.after(survey(row.team, [&](auto visit) {
    for_each_index(row.team, row.width, [&](int id) {
      const float base = row.base_score(id);
      const float score = make_key(base, id) >= row.floor ? row.mapped(base) : removed;
      if (score != removed) visit(score, id);
    });
  }));
}

/// What the tiles must hold first, for a stage with these needs.
LLMKIT_DETAIL_INLINE summary first_summary_for(stats needs) {
  if (has(needs, stats::entropy)) return has(needs, stats::count) ? summary::entropy_and_count : summary::entropy;
  if (has(needs, stats::log_sum)) return summary::sums;
  return reads_spread(needs) ? summary::spread : summary::maxima;
}

/// It has the members of a `shortlist` that `request_of` calls, and can choose groups too.
template <class Row>
class wide_reader {
  using features = typename Row::features;

 public:
  LLMKIT_DETAIL_INLINE explicit wide_reader(Row& row) : row_(row) {}

  LLMKIT_DETAIL_INLINE measured measure(stats needs) {
    measured result{.stats = {.index = row_.steps.row(), .max = row_.best}};
    if (has(needs, stats::log_sum | stats::entropy)) {
      const bool with_entropy = features::may_read_entropy && has(needs, stats::entropy);
      require(with_entropy ? first_summary_for(needs) : summary::sums);
      measure_mass(row_.team, with_entropy, [&](auto visit) { for_each_mass(with_entropy, visit); }, result);
    }
    if constexpr (features::may_read_spread) {
      if (reads_spread(needs)) {
        require(summary::spread);
        measure_spread(row_.team, [&](auto visit) { for_each_spread(visit); }, result);
      }
    }
    if constexpr (features::may_read_sum) {
      if (has(needs, stats::sum)) result.stats.sum = out_of_line(row_, [](const Row& row) { return wide_sum(row); });
    }
    row_.fresh = summary::maxima;
    return result;
  }

  template <surveys Stage>
  [[nodiscard]] LLMKIT_DETAIL_INLINE Stage after_survey(const Stage& stage) const {
    return out_of_line(row_, [=](const Row& row) { return after_wide_survey(row, stage); });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_entry(int id) const { return row_.look_up(id).score != removed; }

  /// Turns the step at `position` into the map that rejects the other groups.
  LLMKIT_DETAIL_INLINE void choose_groups(step_set position, group_choice asked) const {
    const int earlier = cuda::std::popcount(row_.steps.with_role(row_.team, position - 1, step::groups));
    if (!is_within_limits(asked) || row_.width % asked.groups != 0 || earlier >= max_group_stages) {
      row_.steps.skip_map(position);
      return row_.refuse();
    }
    std::uint32_t* kept = row_.shared().kept_groups[earlier];
    const group_map chosen = out_of_line(row_, [=](const Row& row) { return wide_group_map(row, asked, kept); });
    change_step(row_.team,
                [&] { row_.steps.first_step(position).stage.template hold<typename features::all>(chosen); });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key band_edge(float depth, mass_goal goal, int count) const {
    return out_of_line(row_, [=](const Row& row) { return wide_band_edge(row, depth, goal, count); });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key head_edge(step_set position, float depth) const {
    return out_of_line(row_, [=](const Row& row) { return wide_head_edge(row, position, depth); });
  }

 private:
  LLMKIT_DETAIL_INLINE void require(summary wanted) {
    if (row_.fresh == wanted) return;
    row_.expect(wanted);
    resummarise(row_, {row_.floor});
  }

  /// Calls `visit(tile, its best score)` for this thread's tiles that hold a live entry.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_live_tile(Visit visit) const {
    for_each_index(row_.team, row_.tiles(), [&](int tile) {
      if (const float best = row_.mapped(row_.summaries.maxima[tile]); best != removed) visit(tile, best);
    });
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_mass(bool with_entropy, Visit visit) const {
    for_each_live_tile([&](int tile, float best) {
      const float factor = relative_weight(best, row_.best);
      const float sum = row_.summaries.sums[tile];
      group_mass group{.weight = factor * sum};
      if (with_entropy) {
        const tile_moments moments(row_.shared(), row_.summaries.sums, row_.tiles());
        group.weighted_depth = factor * multiply_add(bounded_depth(best, row_.best), sum, moments.seconds[tile]);
        if (row_.fresh == summary::entropy_and_count) group.count = moments.counts[tile];
      }
      visit(group);
    });
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_spread(Visit visit) const {
    const tile_moments moments(row_.shared(), row_.summaries.sums, row_.tiles());
    for_each_live_tile([&](int tile, float best) {
      visit(group_spread{shrunk_depth(best, row_.best) + row_.summaries.sums[tile], moments.seconds[tile],
                         moments.counts[tile]});
    });
  }

  Row& row_;
};

}  // namespace llmkit::detail
