// Finds the first few entries of a wide row, and visits only the tiles that may hold them.
#pragma once

#include <llmkit/engine/common/score_search.hpp>
#include <llmkit/engine/wide/candidates.hpp>

namespace llmkit::detail {

template <class Row>
LLMKIT_DETAIL_INLINE key bound_from_tiles(const Row& row, int k) {
  return bound_on_kth(
      row.team, row.shared(), k, row.tiles(), [&](int tile) { return row.summaries.maxima[tile]; },
      [&](int tile) { return row.sure_key(tile); });
}

template <class Row>
LLMKIT_DETAIL_INLINE key bound_from_candidates(const Row& row, int k, int count) {
  const key* listed = row.shared().search().candidates;
  return bound_on_kth(
      row.team, row.shared(), k, smaller(count, candidate_capacity), [&](int i) { return score_of(listed[i]); },
      [&](int i) { return listed[i]; });
}

/// Puts an entry of this rank, with its mapped score, into the storage's shortlist of `k`.
template <class Row>
LLMKIT_DETAIL_INLINE void put_in_shortlist(const Row& row, int k, key entry, int rank) {
  if (rank >= k) return;
  row.shared().list().keys[rank] = make_key(row.mapped(score_of(entry)), id_of(entry));
  row.shared().list().first_ids[rank] = id_of(entry);
}

/// In place of a count: all entries from some key up, if a shortlist holds them.
inline constexpr int every_entry = shortlist_capacity + 1;

/// Collective over each warp. The lowest key that a threshold admits of a row whose best base score it admits.
template <class Row>
LLMKIT_DETAIL_INLINE key lowest_admitted(const Row& row, const cut_request& request) {
  // The guess is right if the maps so far are linear, as temperature is.
  const float distance = request.kind == cut_kind::within ? request.value : row.best - request.value;
  const float guess = row.best_base - rough_quotient(distance * 8, row.best - row.mapped(row.best_base - 8));
  const auto admits = [&](float base) { return request.admits(row.mapped(base), row.best); };
  return make_key(lowest_score_where(row.team, row.best_base, guess, admits), last_id);
}

/// Collective. How many tiles have an entry from `lowest` up, going by their maxima alone.
template <class Row>
LLMKIT_DETAIL_INLINE int tiles_reaching(const Row& row, key lowest) {
  int own = 0;
  for_each_index(row.team, row.tiles(), [&](int tile) { own += row.sure_key(tile) >= lowest ? 1 : 0; });
  return row.team.total(own);
}

/// Collective. Puts the first `k` entries of the row, with their mapped scores, into the storage's shortlist in rank
/// order. None of them is below `lowest`. Returns how many there are; or, rarely, 0 if the row's layout defeats the
/// cheap bounds and it needs a closer `lowest`. For `every_entry` it is 0 just if they are too many.
template <class Row>
LLMKIT_DETAIL_INLINE int make_shortlist(const Row& row, int k, key& lowest) {
  row_storage& s = row.shared();
  const auto put = [&](key entry, int rank) { put_in_shortlist(row, k, entry, rank); };

  if (k == 1) {
    if (row.in_first_warp()) {
      const key best = row.team.warp().max(row.base_scores(row.load(row.best_tile)).best_key());
      if (row.team.thread_rank() == 0) put(best, 0);
    }
    row.team.sync();
    return 1;
  }

  // The tile maxima give a first bound. Where the best entries crowd into few tiles it lets many pass, and those give
  // a better one. Ranking costs the square of their number, so that is worth a second round.
  const bool takes_all = Row::features::may_cut_threshold && k == every_entry;
  if (takes_all && tiles_reaching(row, lowest) > shortlist_capacity) return 0;
  constexpr int rounds = 2;
  const key* entries = s.search().candidates;
  int count = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round == 0 || count > (round == 1 ? larger(2 * k, 128) : finalist_capacity); ++round) {
    if (round == rounds) return 0;
    if (!takes_all)
      lowest = larger(lowest, round == 0 ? bound_from_tiles(row, k) : bound_from_candidates(row, k, count));
    if (round > 0 && count <= candidate_capacity) {
      count = sift_candidates(row.team, s, count, {lowest, ~key{0}});
      if (count <= finalist_capacity) {
        entries = s.search().finalists;
        break;
      }
    }
    count = row.gather(lowest);
    if (takes_all && count > shortlist_capacity) return 0;
  }
  for_each_rank(row.team, entries, count, put);
  row.team.sync();
  return smaller(count, k);
}

}  // namespace llmkit::detail
