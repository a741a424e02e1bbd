// The kernel that runs an operation on the candidates of all ranks. They hold all that the chain's count keeps of the
// whole row, so the chain leaves the same of both.
#pragma once

#include <llmkit/sharded/partial_row.hpp>

namespace llmkit::detail {

/// The candidates are few already, so no map is put off until there are fewer.
template <class Features>
struct eager_features : Features {
  static constexpr bool may_lower = false;
};

/// `Job` is that of `sample` or `score_tokens`.
template <class Job, class T>
struct candidates_job {
  static constexpr bool has_own_input = true;

  Job job;
  mailbox<slice_note> notes;
  int vocab = 0;
  param<int> live_rows;

  template <class Team, class Chain>
  LLMKIT_DETAIL_INLINE void run(const Team& team, row_storage& shared, const Chain& chain, int index,
                                const row_share& share) const {
    using features = eager_features<features_for<Chain, Job>>;
    if (index >= live_rows[0]) {
      if (team.thread_rank() == 0) job.pad(index);
      return;
    }
    const row_status of_slices = notes.status_of(team.warp(), index);
    const candidate_input<T> input{notes.body(0, index), notes.rows, static_cast<std::int16_t>(notes.ranks),
                                   static_cast<std::int16_t>(notes.words)};
    const int stages = link_traits<Chain>::size(chain, index);
    auto row = bind_partial_row<features, T>(team, shared, chain, stages, input, vocab, job, index, share);
    start_partial_row(row, share);
    row.is_refused = row.is_refused || has(of_slices, row_status::refused);
    row.is_clean = true;

    const row_status status = status_of_input(has(of_slices, row_status::saw_nan));
    if (row.is_refused || !draw_at_once(row, status)) {
      summarise_candidates(row);
      if (row.is_refused) row.refuse();
      job.finish(row, status);
    }
    if constexpr (features::may_overlay) end_lease(team, shared);
  }

 private:
  /// Collective. The fast path, which makes a shortlist without looking at tiles. Returns false if it does not apply.
  template <class Row>
  LLMKIT_DETAIL_INLINE bool draw_at_once([[maybe_unused]] Row& row, [[maybe_unused]] row_status status) const {
    if constexpr (drawing_job<Job>) {
      const int count = small_count_of(row);
      const int offered = notes.ranks * notes.words;
      if (count == 0 || offered > candidate_capacity) return false;
      if (!job.only_draws() || row.steps.stateful(row.team) != 0) return false;

      row_storage& s = row.shared();
      for_each_index(row.team, offered, [&](int i) {
        key entry = notes.body(i / notes.words, row.steps.row())[i % notes.words];
        if (row.base_maps != 0 && entry >= lowest_live_key)
          entry = make_key(row.base_score(id_of(entry)), id_of(entry));
        s.search().candidates[i] = entry;
      });
      row.team.sync();
      const key lowest = larger(lowest_live_key, bound_from_candidates(row, count, offered));
      const int found = sift_candidates(row.team, s, offered, {lowest, ~key{0}});
      if (found == 0 || found > finalist_capacity) return false;
      for_each_rank(row.team, s.search().finalists, found,
                    [&](key entry, int rank) { put_in_shortlist(row, count, entry, rank); });
      row.team.sync();

      const walk_end end = finish_shortlist(row, opened_with(row, smaller(found, count)));
      if (must_give_way(row, end)) return false;
      const draw_outcome drawn = draw_from_list(row, end, job.reads_total());
      if (row.team.thread_rank() == 0) job.write(row.steps.row(), drawn, status);
      return true;
    } else {
      return false;
    }
  }

  /// Collective.
  template <class Row>
  LLMKIT_DETAIL_INLINE static void summarise_candidates(Row& row) {
    row.team.sync();  // the storage may still be in use
    for_each_index(row.team, row.tiles(), [&](int tile) {
      row.summaries.maxima[tile] = row.input.best_in(tile * tile_width, (tile + 1) * tile_width);
    });
    row.team.sync();
    if constexpr (Row::features::may_reorder) {
      if (row.base_maps != 0) resummarise(row, {.floor = lowest_live_key});
    }
    adopt_summaries(row, row.summaries);
  }
};

}  // namespace llmkit::detail
