// A row of which few entries are left. They are sorted, so every cut is a new length, and one warp finishes the chain.
#pragma once

#include <cstdint>
#include <llmkit/engine/prefix_search.hpp>
#include <llmkit/engine/ranking.hpp>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// Collective. Puts the first `k` entries of the row, with their mapped scores, into the storage's shortlist in rank
/// order. Returns how many there are.
template <class Row>
LLMKIT_DETAIL_INLINE int make_shortlist(const Row& row, int k) {
  row_storage& s = row.shared();
  const auto put = [&](key entry, int rank) {
    if (rank < k) s.shortlist[rank] = make_key(row.mapped(score_of(entry)), id_of(entry));
  };

  if (k == 1) {
    if (row.team.rank() < Row::team_type::warp_size) {
      const key best = row.team.warp().max(row.base_scores(row.load(row.best_tile)).best_key());
      if (row.team.rank() == 0) put(best, 0);
    }
    row.team.sync();
    return 1;
  }

  // The tile maxima give a first bound. Where the best entries crowd into few tiles it lets many pass, and those give
  // a better one. Ranking costs the square of their number, so it is worth a few such rounds.
  constexpr int rounds = 3;
  constexpr int rankable = 192;
  key lowest = row.floor;
  int count = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int round = 0; round == 0 || count > rankable * round; ++round) {
    if (round < rounds) {
      const int known = round == 0 ? row.tiles() : smaller(count, candidate_capacity);
      const auto key_at = [&](int i) { return round == 0 ? row.sure_key(i) : s.candidates[i]; };
      lowest = larger(lowest, bound_on_kth(row.team, s, k, known, key_at));
    } else {
      lowest = crossing_key(row, weigh_by::count, static_cast<std::uint64_t>(k));
    }
    count = row.gather(lowest);
  }
  for_each_rank(row.team, s.candidates, count, put);
  row.team.sync();
  return smaller(count, k);
}

/// Entries that a map removes stay at the end of the list, where they weigh nothing and never win.
template <class Warp, class Chain>
class shortlist {
 public:
  LLMKIT_DETAIL_INLINE shortlist(const Warp& warp, const plan<Chain>& steps, row_storage& shared, int size)
      : warp_(warp), steps_(steps), shared_(shared), size_(size) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE const Warp& team() const { return warp_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int size() const { return size_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int id(int i) const { return id_of(shared_.shortlist[i]); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE float score(int i) const { return score_of(shared_.shortlist[i]); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE float best() const { return score(0); }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass total_mass() const {
    const float top = best();
    mass own = 0;
    for (int i = warp_.rank(); i < size_; i += Warp::size) own += mass_of(score(i) - top);
    return warp_.sum(own);
  }

  /// Collective. The position of the entry with which the running mass reaches `target`; the size if none does.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int crossing_position(mass target) const {
    const float top = best();
    mass passed = 0;
    std::uint32_t short_of_target = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = 0; first < size_ && passed < target; first += Warp::size) {
      const int i = first + warp_.rank();
      const mass own = i < size_ ? mass_of(score(i) - top) : 0;
      const mass through_own = passed + warp_.exclusive_sum(own) + own;
      short_of_target += i < size_ && through_own < target ? 1 : 0;
      passed += warp_.sum(own);
    }
    return static_cast<int>(warp_.sum(short_of_target));
  }

  /// The length that a mass cut leaves, before its `min_keep`.
  LLMKIT_DETAIL_INLINE static int length_at(int crossing_position, const cut_request& request) {
    return crossing_position + (request.crossing_entry == crossing::keep ? 1 : 0);
  }

  /// Collective. Runs `rules`, and the `maps` around them, in the chain's order.
  LLMKIT_DETAIL_INLINE void finish(step_set maps, step_set rules) {
    LLMKIT_DETAIL_NO_UNROLL
    for (;; rules &= rules - 1) {
      map(maps & before_first(rules));
      maps &= ~before_first(rules);
      if (rules == 0 || best() == removed) return;
      cut(steps_.request(rules, best(), [&] { return log_of(total_mass()); }));
    }
  }

 private:
  LLMKIT_DETAIL_INLINE void cut(const cut_request& request) {
    if (request.kind == cut_kind::all || request.count >= size_) return;
    int length = 0;
    if (request.kind == cut_kind::mass) {
      length = length_at(crossing_position(crossing_mass(request, total_mass())), request);
    } else if (request.kind != cut_kind::first) {
      std::uint32_t own = 0;
      for (int i = warp_.rank(); i < size_; i += Warp::size) own += request.admits(score(i), best()) ? 1 : 0;
      length = static_cast<int>(warp_.sum(own));
    }
    size_ = smaller(size_, larger(length, request.count));
  }

  LLMKIT_DETAIL_INLINE void map(step_set maps) {
    if (maps == 0) return;
    // Sorting straight after a map that reorders ranks its ties as the wide row does.
    const step_set sorted_after = maps & through_last(maps & steps_.reordering());
    if constexpr (plan<Chain>::may_reorder) {
      if (sorted_after != 0) {
        map_into(shared_.candidates, sorted_after);
        for_each_rank(warp_, shared_.candidates, size_, [&](key entry, int rank) { shared_.shortlist[rank] = entry; });
      }
    }
    map_into(shared_.shortlist, maps & ~sorted_after);
  }

  LLMKIT_DETAIL_INLINE void map_into(key* entries, step_set maps) const {
    warp_.sync();
    for (int i = warp_.rank(); i < size_; i += Warp::size) {
      float scores[] = {score(i)};
      steps_.map(maps, scores, [&](int /*only*/) { return id(i); });
      entries[i] = make_key(scores[0], id(i));
    }
    warp_.sync();
  }

  Warp warp_;
  const plan<Chain>& steps_;
  row_storage& shared_;
  int size_;
};

}  // namespace llmkit::detail
