// The engine's entry: one team's share of one row, from binding the chain to handing the row to an operation.
#pragma once

#include <cstdint>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/summarise.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/engine/wide/walk.hpp>

namespace llmkit::detail {

/// Several teams may read a row. The last to finish goes on alone, so none ever waits for another.
struct row_share {
  int index = 0;
  int count = 1;
  int turns_ahead = 1;              ///< Of prefetches. It sets the team's pace.
  int overlay_delay = 0;            ///< Nanoseconds by which a row with an overlay starts late, at an even pace.
  int tiles_each = 0;               ///< Needed if `count > 1`.
  std::uint32_t* ticket = nullptr;  ///< Zero before and after. Needed if `count > 1`.
  float* summaries =
      nullptr;  ///< `summary_floats` of them. Needed if `count > 1` or the row is too wide for shared memory.
  overlay_memory memory{};
};

/// Collective. Whether this team is the last to arrive. If it is, `saw_nan` comes to speak for all teams.
template <class Team>
LLMKIT_DETAIL_INLINE bool arrives_last(const Team& team, row_storage& shared, const row_share& share, bool& saw_nan) {
  constexpr std::uint32_t nan_report = 1u << 16;
  if (team.thread_rank() == 0) {
    const std::uint32_t own = saw_nan ? 1 + nan_report : 1;
    const std::uint32_t all = team.fetch_add_across_teams(*share.ticket, own) + own;
    if (all % nan_report == static_cast<std::uint32_t>(share.count)) *share.ticket = 0;
    shared.broadcast[0] = all;
  }
  team.sync();
  const auto all = static_cast<std::uint32_t>(shared.broadcast[0]);
  saw_nan = all >= nan_report;
  return all % nan_report == static_cast<std::uint32_t>(share.count);
}

/// Collective. For an overlay that does not fit the team's own memory. If this team may not use the row's yet, the row
/// goes back to having no maps, and this returns false: the last team will catch up.
template <class Row>
LLMKIT_DETAIL_INLINE bool start_global_overlay(Row& row, const row_share& share) {
  if (share.count == 1 && build_overlay(row, false)) return true;
  row.base_maps = row.lead_maps = 0;
  row.expect(summary::maxima);
  return false;
}

/// Collective. Builds the overlay for the maps before the first rule, while `stream` loads the start of `span`. Returns
/// false if it is left to the last team.
template <class Row, class Stream>
LLMKIT_DETAIL_INLINE bool start_overlay(Row& row, const row_share& share, tile_span span, Stream& stream) {
  const int pace = share.overlay_delay > 0 ? 1 : share.turns_ahead;
  stream.set_pace(pace);
  if (share.overlay_delay > 0) pause_for(share.overlay_delay);
  if (build_first_overlay(row)) {
    row.is_plain_overlay = (row.base_maps & row.steps.maps_all()) == 0;
    return true;
  }
  const bool is_built = start_global_overlay(row, share);
  // Anew, since registers that are held across a call are spilled for all of their life.
  stream = {row.team, row.input, row.width, span, pace};
  return is_built;
}

/// Collective. `job` is an operation's part of the work:
///
///   - `job.noise` gives the stages their coin;
///   - `job.prepare(storage, row)` is called by one thread while the first loads are in flight;
///   - `job.reads_total()` says whether it needs the total mass of the row that the chain leaves;
///   - `job.finish(wide_row, status)` is collective. It walks the chain and writes the results.
template <class Team, class Chain, class T, class Job>
LLMKIT_DETAIL_INLINE void run_scores(const Team& team, row_storage& shared, const Chain& chain, const T* scores,
                                     int width, const Job& job, int index, const row_share& share) {
  using features = features_of<Chain>;
  const int tiles = tiles_in(width);
  const int tiles_each = share.count == 1 ? tiles : share.tiles_each;
  const tile_span span{smaller(share.index * tiles_each, tiles), smaller((share.index + 1) * tiles_each, tiles)};

  // First, so that binding hides behind the loads.
  tile_stream<Team, T> stream(team, scores, width, span, share.turns_ahead);
  if (team.thread_rank() == Team::size() - 1) {
    job.prepare(shared, index);
    if constexpr (features::may_overlay) {
      shared.memory = share.memory;
      shared.changes = {};
    }
  }

  const int stages = link_traits<Chain>::size(chain, index);
  const bool is_too_long = stages < 0 || stages > max_stages;  // the host cannot see every chain
  const tile_summaries own{shared.maxima, shared.sums};
  const tile_summaries spilled{share.summaries, share.summaries == nullptr ? nullptr : share.summaries + tiles};
  wide_row<Team, plan_for<Chain>, T> row{
      team,
      plan_for<Chain>(team, chain, is_too_long ? 0 : stages, job.noise, shared.steps, index),
      &shared,
      scores,
      width,
      needs_global_summaries(width) ? spilled : own,
      share.memory.in_shared};
  take_maps_before(row, row.steps.rules());
  row.expect(summary_for(row, row.steps.rules(), job.reads_total()));

  const tile_summaries written = share.count > 1 ? spilled : row.summaries;
  [[maybe_unused]] bool is_behind = false;
  if constexpr (features::may_overlay) {
    if (row.has_overlay()) is_behind = !start_overlay(row, share, span, stream);
  }
  const bool is_plain = !features::may_reorder || row.base_maps == 0 || row.is_plain_overlay;
  bool saw_nan = false;
  if (is_plain) {
    saw_nan = summarise(row, stream, written);
  } else if constexpr (features::may_reorder) {
    saw_nan = summarise_mapped(row, span, written, 0);
  }
  saw_nan = team.any(saw_nan);
  if (share.count > 1 && !arrives_last(team, shared, share, saw_nan)) return;
  adopt_summaries(row, written);
  row.is_clean = !saw_nan && is_plain && row.best_base < FLT_MAX;
  if constexpr (features::may_overlay) {
    if (is_behind) advance(row, row.steps.rules(), job.reads_total());
  }
  if constexpr (features::may_give_way) row.may_give_way = row.steps.has_role(team, step::gives_way);
  if (is_too_long || (features::may_refuse && row.steps.has_role(team, step::refuses))) row.refuse();
  job.finish(row, saw_nan ? row_status::saw_nan : row_status::ok);
}

/// Collective. Runs a job on a row of a batch. One thread calls `job.pad(row)` for a padding row.
///
/// A job may instead have `window_of(team, input, row)`, the part of the row to run on. If that is empty, a whole team
/// calls `job.skip(team, input, row)`.
template <class Team, class Chain, class T, class Job>
LLMKIT_DETAIL_INLINE void run_row(const Team& team, row_storage& shared, const Chain& chain, const batch<T>& input,
                                  const Job& job, int index, const row_share& share) {
  if constexpr (requires { job.window_of(team, input, index); }) {
    if (const auto own = job.window_of(team, input, index); own.width > 0) {
      row_share of_window = share;
      of_window.tiles_each = tiles_per_split(own.width, share.count);
      run_scores(team, shared, chain, input.scores.row(index) + own.start, own.width, job, index, of_window);
    } else if (share.index == 0) {
      job.skip(team, input, index);
    }
  } else {
    if (index >= input.live_rows[0]) {
      if (share.index == 0 && team.thread_rank() == 0) job.pad(index);
      return;
    }
    run_scores(team, shared, chain, input.scores.row(index), input.scores.width, job, index, share);
  }
}

}  // namespace llmkit::detail
