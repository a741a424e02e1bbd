// Chooses a draw that does without the usual first pass: that of a cluster, or a CPU's after top-p.
#pragma once

#include <cfloat>
#include <concepts>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/draw/cluster_draw.hpp>
#include <llmkit/engine/wide/draw/nucleus_draw.hpp>

namespace llmkit::detail {

/// If `only_draws()`, its `finish` is `walk_and_draw` and one thread's `write`. A direct draw may take its place.
template <class Job>
concept drawing_job = requires(const Job& job, int row, draw_outcome drawn, row_status status) {
  { job.only_draws() } -> std::same_as<bool>;
  job.write(row, drawn, status);
};

/// A job that makes its own use of a cluster, in `run_in_cluster(row, cluster_draw)`.
template <class Job>
concept cluster_job = Job::uses_cluster;

/// Collective over the cluster. Returns false if the row must be summarised.
template <class Row, class T, drawing_job Job>
LLMKIT_DETAIL_INLINE bool draw_in_cluster(const Row& row, const Job& job, int index, tile_span span,
                                          const tile_stream<typename Row::team_type, T>& stream, float sampled) {
  const auto write = [&](const draw_outcome& drawn, bool saw_nan) {
    if (row.team.thread_rank() == 0) job.write(index, drawn, status_of_input(saw_nan));
  };
  return job.only_draws() && cluster_draw<Row, T>(row, span, stream, sampled).run(job.reads_total(), write);
}

/// For a team of one thread. Returns false if the row needs its sums after all.
template <class Row, class Stream, drawing_job Job>
LLMKIT_DETAIL_INLINE bool draw_without_sums(Row row, const Job& job, int index, const Stream& stream) {
  if (!job.only_draws() || job.reads_total() || !suits_nucleus_draw(row)) return false;
  row.expect(summary::maxima);
  const bool saw_nan = summarise(row, stream, row.summaries);
  adopt_summaries(row, row.summaries);
  row.is_clean = !saw_nan && row.best_base < FLT_MAX;
  const int token = nucleus_draw<Row>(row).run();
  if (token >= 0) job.write(index, draw_outcome{token, 0}, status_of_input(saw_nan));
  return token >= 0;
}

/// Collective, and over the cluster if there is one. Returns true if the team's own way to draw has done the whole job.
template <class Row, class Stream, class Job>
LLMKIT_DETAIL_INLINE bool try_direct_draw(const Row& row, const Job& job, int index, tile_span span,
                                          const Stream& stream, bool is_cluster, float sampled) {
  if constexpr (cluster_job<Job> && Row::team_type::has_clusters) {
    return is_cluster && job.run_in_cluster(row, cluster_draw(row, span, stream, sampled));
  } else if constexpr (drawing_job<Job> && Row::team_type::has_clusters) {
    return is_cluster && draw_in_cluster(row, job, index, span, stream, sampled);
  } else if constexpr (drawing_job<Job> && Row::team_type::warp_size == 1) {
    return draw_without_sums(row, job, index, stream);
  } else {
    return false;
  }
}

}  // namespace llmkit::detail
