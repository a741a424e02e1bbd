// The kernel that runs an operation on the candidates of all ranks. They hold all that the chain's count keeps of the
// whole row, so the chain leaves the same of both.
#pragma once

#include <cstdint>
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
  /// Collective. The fast path, which makes a list without looking at tiles. Returns false if it does not apply.
  template <class Row>
  LLMKIT_DETAIL_INLINE bool draw_at_once([[maybe_unused]] Row& row, [[maybe_unused]] row_status status) const {
    if constexpr (drawing_job<Job>) {
      if (!job.only_draws() || row.steps.stateful(row.team) != 0) return false;
      const int count = small_count_of(row);
      if (count > 0) return draw_from_few(row, count, status);
      if constexpr (Row::team_type::warp_size > 1 && Row::features::may_count) {
        if (suits_long_list(row)) return draw_from_many(row, status);
      }
    }
    return false;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int offered() const { return notes.ranks * notes.words; }

  /// Calls `visit(position, base key)` for this thread's share of all ranks' candidates.
  template <class Row, class Visit>
  LLMKIT_DETAIL_INLINE void for_each_offered(const Row& row, Visit visit) const {
    for_each_index(row.team, offered(), [&](int i) {
      const key entry = notes.body(i / notes.words, row.steps.row())[i % notes.words];
      const bool is_mapped = row.base_maps != 0 && entry >= lowest_live_key;
      visit(i, is_mapped ? make_key(row.base_score(id_of(entry)), id_of(entry)) : entry);
    });
  }

  /// Collective. Finishes on a shortlist.
  template <class Row>
  LLMKIT_DETAIL_INLINE bool draw_from_few(Row& row, int count, row_status status) const {
    if (offered() > candidate_capacity) return false;
    row_storage& s = row.shared();
    for_each_offered(row, [&](int i, key entry) { s.search().candidates[i] = entry; });
    row.team.sync();
    const key lowest = larger(lowest_live_key, bound_from_candidates(row, count, offered()));
    const int found = sift_candidates(row.team, s, offered(), {lowest, ~key{0}});
    if (found == 0 || found > finalist_capacity) return false;
    for_each_rank(row.team, s.search().finalists, found,
                  [&](key entry, int rank) { put_in_shortlist(row, count, entry, rank); });
    row.team.sync();

    const walk_end end = finish_shortlist(row, opened_with(row, smaller(found, count)));
    if (must_give_way(row, end)) return false;
    const draw_outcome drawn = draw_from_list(row, end, job.reads_total());
    if (row.team.thread_rank() == 0) job.write(row.steps.row(), drawn, status);
    return true;
  }

  /// Collective. Finishes on a long list, of the candidates that may be among the count's.
  template <class Row>
  LLMKIT_DETAIL_INLINE bool draw_from_many(const Row& row, row_status status) const {
    row_storage& s = row.shared();
    const auto count = static_cast<std::uint64_t>(row.steps.first_step(row.steps.rules()).request.count);
    radix_select<mass_histogram> search{{lowest_live_key, end_of_keys}, count, static_cast<std::uint64_t>(offered())};
    const auto count_each_offered = [&](auto visit) {
      for_each_offered(row, [&](int, key entry) { visit(entry, 1); });
    };
    LLMKIT_DETAIL_NO_UNROLL
    while (count - search.target + search.inside > long_list_capacity) {
      if (!search.shrink(row.team, s.walk().list_search.weights, count_each_offered)) break;  // fewer are live
    }

    if (row.team.thread_rank() == 0) s.candidate_count = 0;
    row.team.sync();
    for_each_offered(row, [&](int, key entry) {
      if (entry >= search.range.low) s.walk().long_list[row.team.fetch_add(s.candidate_count, 1u)] = entry;
    });
    row.team.sync();
    const auto listed = static_cast<int>(s.candidate_count);
    if (listed == 0) return false;
    const draw_outcome drawn = draw_from_long_list(row, job.reads_total(), listed, {{0, end_of_keys}, 0, listed});
    if (drawn.token >= 0 && row.team.thread_rank() == 0) job.write(row.steps.row(), drawn, status);
    return drawn.token >= 0;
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
