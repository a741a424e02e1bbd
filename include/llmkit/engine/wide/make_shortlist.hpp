// Finds the first few entries of a wide row, and visits only the tiles that may hold them.
#pragma once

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

/// Collective. Puts the first `k` entries of the row, with their mapped scores, into the storage's shortlist in rank
/// order. None of them is below `lowest`. Returns how many there are; or, rarely, 0 if the row's layout defeats the
/// cheap bounds and it needs a closer `lowest`.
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
  constexpr int rounds = 2;
  const key* entries = s.search().candidates;
  int count = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round == 0 || count > (round == 1 ? larger(2 * k, 128) : finalist_capacity); ++round) {
    if (round == rounds) return 0;
    const key bound = round == 0 ? bound_from_tiles(row, k) : bound_from_candidates(row, k, count);
    lowest = larger(lowest, bound);
    if (round > 0 && count <= candidate_capacity) {
      count = sift_candidates(row.team, s, count, {lowest, ~key{0}});
      if (count <= finalist_capacity) {
        entries = s.search().finalists;
        break;
      }
    }
    count = row.gather(lowest);
  }
  for_each_rank(row.team, entries, count, put);
  row.team.sync();
  return smaller(count, k);
}

}  // namespace llmkit::detail
