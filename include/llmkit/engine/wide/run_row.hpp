// The engine's entry: one team's share of one row, from binding the chain to handing the row to an operation.
#pragma once

#include <cfloat>
#include <concepts>
#include <cstdint>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/engine/wide/draw/direct_draw.hpp>
#include <llmkit/engine/wide/open_spans.hpp>
#include <llmkit/engine/wide/pass/merge_parts.hpp>
#include <llmkit/engine/wide/row.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/engine/wide/walk.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Several teams may read a row. If they take tickets, the last to finish goes on alone. If they are a cluster, the
/// first does.
struct row_share {
  int index = 0;
  int count = 1;
  bool is_cluster = false;
  int turns_ahead = 1;              ///< Of prefetches. It sets the team's pace.
  int overlay_delay = 0;            ///< Cycles by which a row with an overlay starts late, at an even pace.
  int tiles_each = 0;               ///< Needed if `count > 1`.
  std::uint32_t* ticket = nullptr;  ///< Zero before and after. Needed by several teams that are no cluster.
  /// `summary_floats` of them. Needed if `count > 1` or the row is too wide for shared memory.
  float* summaries = nullptr;
  overlay_memory memory{};
};

/// An operation's part of the work on a row. `finish(wide_row, status)` is collective; it walks the chain and writes
/// the results.
template <class Job>
concept row_job = requires(const Job& job, row_storage& storage, int row) {
  { job.noise } -> std::convertible_to<rng>;    // gives the stages their coin
  { job.reads_total() } -> std::same_as<bool>;  // whether it needs the total mass of what the chain leaves
  job.prepare(storage, row);                    // one thread calls it while the first loads are in flight
};

/// A job that runs on `window_of` each row. If that is empty, one whole team calls `skip`. Any other job has
/// `pad(row)`, which one thread calls for a padding row.
template <class Job, class Team, class T>
concept windowed_job = requires(const Job& job, const Team& team, const batch<T>& input, int row) {
  { job.window_of(team, input, row) } -> std::same_as<window>;
  job.skip(team, input, row);
};

/// A job that may measure the entropy of what the chain leaves.
template <class Job>
concept entropy_job = requires(const Job& job) {
  { job.reads_entropy() } -> std::same_as<bool>;
};

template <class Features>
struct features_with_entropy : Features {
  static constexpr stats may_measure = Features::may_measure | stats::entropy;
  static constexpr bool may_read_entropy = true;
  static constexpr bool may_read_moments = true;
};

template <class Chain, class Job>
using features_for =
    std::conditional_t<entropy_job<Job>, features_with_entropy<features_of<Chain>>, features_of<Chain>>;

/// A job whose rows are not those of its batch, which only gives their count and width. One team calls
/// `run(team, storage, chain, row, share)` for each.
template <class Job>
concept sourcing_job = Job::has_own_input;

template <class Row>
struct summarised_row {
  Row row;
  bool saw_nan;
  bool is_last_block;
};

/// Collective. The first pass of a row whose maps reorder, or whose overlay did not fit shared memory.
template <class Row>
LLMKIT_DETAIL_OUTLINE summarised_row<Row> summarise_on_full_path(Row row, pass_part part,
                                                                 [[maybe_unused]] bool lacks_overlay,
                                                                 bool reads_total) {
  bool is_behind = false;
  if constexpr (Row::features::may_overlay) {
    // The row's global memory is for one team. Several read the bare input, and the last catches up with the maps.
    is_behind = lacks_overlay && !(part.blocks == 1 && build_overlay(row, false));
  }
  if (is_behind) {
    row.base_maps = row.lead_maps = 0;
    row.expect(summary::maxima);
  }
  bool saw_nan = summarise_mapped(row, part.span, part.written, {});
  const bool is_last = end_first_pass(row, part, saw_nan);
  if (is_last && is_behind) advance(row, row.steps.rules(), reads_total);
  return {row, saw_nan, is_last};
}

/// One thread calls it, before the first sync.
template <class Team, class Features, row_job Job>
LLMKIT_DETAIL_INLINE void prepare_storage(row_storage& shared, const Job& job, int index, const row_share& share) {
  job.prepare(shared, index);
  if constexpr (Team::has_clusters) shared.part = {};
  if constexpr (Features::may_overlay) {
    shared.memory = share.memory;
    shared.lease = {};
    shared.changes = {};
  }
}

/// Collective over each warp. Chooses the maps that the first pass runs, and its summary. Returns false if it leaves
/// out some of those before the first rule, which only a job that `walks_and_draws` can make up for.
template <class Row, row_job Job>
LLMKIT_DETAIL_INLINE bool plan_first_pass(Row& row, const Job& job, [[maybe_unused]] int blocks) {
  take_maps_before(row, row.steps.rules());
  row.expect(summary_for(row, row.steps.rules(), job.reads_total()));
  if constexpr (entropy_job<Job>) {
    if (job.reads_entropy() && row.steps.rules() == 0) row.expect(summary::entropy);
  }
  bool is_complete = true;
  if constexpr (Row::features::may_lower && requires { requires Job::walks_and_draws; }) {
    is_complete = !defer_lowering_maps(row, blocks);
  }
  if constexpr (requires { job.reads_raw_total(); }) {
    if (job.reads_raw_total() && row.base_maps == 0 && row.fresh == summary::maxima) {
      row.lead_maps = 0;
      row.expect(summary::sums);
      is_complete = false;
    }
  }
  return is_complete;
}

/// Collective. Builds the overlay that the first pass needs, if any. Returns false if that did not fit shared memory.
template <class Row, class Stream>
LLMKIT_DETAIL_INLINE bool start_overlay(Row& row, Stream& stream, const row_share& share) {
  if constexpr (Row::features::may_overlay) {
    if (!row.has_overlay()) return true;
    if (share.overlay_delay > 0) {
      stream.set_pace(1);
      pause_for(share.overlay_delay);
    }
    const bool fits = build_first_overlay(row, share.memory.in_shared);
    stream.reload();
    row.is_plain_overlay = fits && (row.base_maps & row.steps.maps_all()) == 0;
    return fits;
  } else {
    return true;
  }
}

/// Collective. Runs a job on the scores of row `index`.
template <thread_team Team, class Chain, class T, row_job Job>
LLMKIT_DETAIL_INLINE void run_scores(const Team& team, row_storage& shared, const Chain& chain, const T* scores,
                                     int width, const Job& job, int index, const row_share& share) {
  using features = features_for<Chain, Job>;
  const int tiles = tiles_in(width);
  const int tiles_each = share.count == 1 ? tiles : share.tiles_each;
  const tile_span span{smaller(share.index * tiles_each, tiles), smaller((share.index + 1) * tiles_each, tiles)};

  // First, so that binding hides behind the loads.
  tile_stream<Team, T> stream(team, scores, width, span, share.turns_ahead);
  constexpr bool may_draw_in_cluster = Team::has_clusters && (drawing_job<Job> || cluster_job<Job>);
  float sampled = 0;
  if (may_draw_in_cluster && share.is_cluster && team.thread_rank() >= Team::size() - Team::warp_size) {
    sampled = sample_of(team.warp(), stored_row<Team, T>{scores, width});
  }
  if (team.thread_rank() == Team::size() - 1) prepare_storage<Team, features>(shared, job, index, share);

  const int stages = link_traits<Chain>::size(chain, index);
  const bool is_too_long = stages < 0 || stages > max_stages;  // the host cannot see every chain
  const tile_summaries in_shared{shared.pass.maxima, shared.walk().sums};
  const tile_summaries in_global{share.summaries, share.summaries == nullptr ? nullptr : share.summaries + tiles};
  wide_row<Team, features, T> row{team,    {team, chain, is_too_long ? 0 : stages, job.noise, shared.steps, index},
                                  &shared, scores,
                                  width,   needs_global_summaries(width) ? in_global : in_shared};
  if (Team::has_clusters && share.is_cluster) row.blocks = static_cast<std::uint8_t>(share.count);
  bind_to_spans(team, row.steps);
  const bool may_draw_directly = plan_first_pass(row, job, share.count) && !is_too_long;

  [[maybe_unused]] const bool lacks_overlay = !start_overlay(row, stream, share);
  const bool is_plain = !features::may_reorder || row.base_maps == 0 || row.is_plain_overlay;
  if (is_plain && may_draw_directly && try_direct_draw(row, job, index, span, stream, share.is_cluster, sampled))
    return;

  pass_part part{span, share.count > 1 ? in_global : row.summaries, share.ticket, share.count, tiles_each};
  if (share.is_cluster) part.written.maxima = row.summaries.maxima;
  bool saw_nan = false;
  if (is_plain) {
    saw_nan = summarise(row, stream, part.written);
    if (!end_first_pass(row, part, saw_nan)) return;
    row.is_clean = !saw_nan && row.best_base < FLT_MAX;
  } else if constexpr (features::may_reorder) {
    const auto summarised = summarise_on_full_path(row, part, lacks_overlay, job.reads_total());
    if (!summarised.is_last_block) return;
    row = summarised.row;
    saw_nan = summarised.saw_nan;
  }

  if constexpr (features::may_give_way) row.may_give_way = row.steps.has_role(team, step::gives_way);
  if (is_too_long || row.steps.is_invalid(team)) row.refuse();
  job.finish(row, status_of_input(saw_nan));
  if constexpr (features::may_overlay) end_lease(team, shared);
}

/// Collective. Runs a job on a row of a batch.
template <thread_team Team, class Chain, class T, row_job Job>
  requires(!sourcing_job<Job>)
LLMKIT_DETAIL_INLINE void run_row(const Team& team, row_storage& shared, const Chain& chain, const batch<T>& input,
                                  const Job& job, int position, row_share share) {
  const int index = input.first_row + position;
  window own{0, input.scores.width};
  if constexpr (windowed_job<Job, Team, T>) {
    own = job.window_of(team, input, index);
    if (own.width == 0) {
      if (share.index == 0) job.skip(team, input, index);
      return;
    }
    share.tiles_each = tiles_per_split(own.width, share.count);
  } else if (index >= input.live_rows[0]) {
    if (share.index == 0 && team.thread_rank() == 0) job.pad(index);
    return;
  }
  run_scores(team, shared, chain, input.scores.row(position) + own.start, own.width, job, index, share);
}

template <thread_team Team, class Chain, class T, sourcing_job Job>
LLMKIT_DETAIL_INLINE void run_row(const Team& team, row_storage& shared, const Chain& chain, const batch<T>& /*input*/,
                                  const Job& job, int index, const row_share& share) {
  if (share.index == 0) job.run(team, shared, chain, index, share);
}

}  // namespace llmkit::detail
