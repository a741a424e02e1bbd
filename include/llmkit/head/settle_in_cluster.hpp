// What a cluster can do for a row of bounds without summarising it. All blocks work on their own parts.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/wide/draw/cluster_draw.hpp>
#include <llmkit/head/settle.hpp>

namespace llmkit::detail {

/// Collective over the cluster. Lists the first `count` entries of a row that has no exact ones yet, or returns false.
template <class Row>
LLMKIT_DETAIL_INLINE bool list_in_cluster(const Row& row, const cluster_draw<Row, float>& parts, const head_rows& rows,
                                          int count) {
  if (count > rows.capacity || !keeps_bounds(row)) return false;
  row_progress& progress = rows.progress[row.steps.row()];
  const auto append = [&](const auto& base, const auto& chosen) {
    append_ids(row, rows, progress.listed, base, chosen);
  };
  const auto cluster = row.cluster();
  const auto first = parts.take_first(count, smaller(2 * count, rows.capacity), 0, append);
  if (first.listed > 0 && cluster.is_first() && row.team.thread_rank() == 0) progress.floor = first.floor;
  cluster.sync();  // the others have read this block's histogram
  return first.listed > 0;
}

/// Collective over the cluster, for a chain with no cut. At first it lists the entries that come close to winning.
/// Later the first block calls `write(outcome, saw_nan)`, if the winner is exact and leads by more than any rounding.
/// Returns false if it did neither.
template <class Row, class Write>
LLMKIT_DETAIL_INLINE bool settle_uncut_in_cluster(const Row& row, const cluster_draw<Row, float>& parts,
                                                  const head_rows& rows, bool is_first, Write write) {
  constexpr float most_tolerance = 1.0f / 256;
  const auto cluster = row.cluster();
  const int index = row.steps.row();
  const float leeway = is_first ? row.mapped(0) - row.mapped(-likely_excess(row, rows)) : most_tolerance;
  if (!(leeway < INFINITY) || !keeps_bounds(row)) return false;

  key best = 0;
  key second = 0;
  const bool has_winner = parts.visit_contenders(leeway, [&](key entry) {
    second = larger(second, smaller(best, entry));
    best = larger(best, entry);
  });
  const key winner = cluster.max(best);
  if (!has_winner) return false;
  if (is_first) {  // each thread lists only its best, so the list has room for all
    static_assert(max_cluster_blocks * max_block_threads <= head_rows::most_listed);
    if (best != 0 && score_of(best) >= score_of(winner) - leeway)
      rows.list(index)[row.team.fetch_add(rows.progress[index].listed, 1)] = id_of(best);
    return true;
  }

  const bool is_exact = rows.is_exact(index, id_of(winner));
  const key runner_up = cluster.max(best == winner ? second : best);
  const float tolerance = key_tolerance(score_of(winner));
  const bool leads =
      tolerance <= most_tolerance && (runner_up == 0 || score_of(runner_up) < score_of(winner) - tolerance);
  if (is_exact && leads && cluster.is_first()) write(draw_outcome{id_of(winner), 0}, parts.saw_nan());
  return is_exact && leads;
}

}  // namespace llmkit::detail
