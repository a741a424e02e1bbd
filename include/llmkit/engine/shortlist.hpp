// A row of which few entries are left. They are sorted, so every cut is a new length, and one warp finishes the chain.
#pragma once

#include <cstdint>
#include <llmkit/engine/mass.hpp>
#include <llmkit/engine/ranking.hpp>
#include <llmkit/engine/storage.hpp>

namespace llmkit::detail {

/// Entries that a map removes stay at the end of the list, where they weigh nothing and never win.
template <class Warp, class Plan>
class shortlist {
 public:
  LLMKIT_DETAIL_INLINE shortlist(const Warp& warp, const Plan& steps, row_storage& shared, int size)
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
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = warp_.rank(); i < size_; i += Warp::size()) own += mass_of(score(i), top);
    return warp_.sum(own);
  }

  /// Collective. The position of the entry with which the running mass reaches `target_for(total)`; the size if none
  /// does. Each thread takes a run of neighbours, so that one scan serves the whole list.
  template <class TargetFor>
  [[nodiscard]] LLMKIT_DETAIL_INLINE int crossing_position(TargetFor target_for) const {
    const float top = best();
    const int each = (size_ + Warp::size() - 1) / Warp::size();
    const int begin = warp_.rank() * each;
    const int end = smaller(begin + each, size_);
    mass own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = begin; i < end; ++i) own += mass_of(score(i), top);
    mass running = warp_.exclusive_sum(own);
    const mass target = target_for(warp_.sum(own));
    int position = size_;
    if (running < target && running + own >= target) {
      LLMKIT_DETAIL_NO_UNROLL
      for (position = begin; (running += mass_of(score(position), top)) < target;) ++position;
    }
    return size_ - static_cast<int>(warp_.max(static_cast<key>(size_ - position)));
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
      length = length_at(crossing_position([&](mass total) { return crossing_mass(request, total); }), request);
    } else if (request.kind != cut_kind::first) {
      std::uint32_t own = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = warp_.rank(); i < size_; i += Warp::size()) own += request.admits(score(i), best()) ? 1 : 0;
      length = static_cast<int>(warp_.sum(own));
    }
    size_ = smaller(size_, larger(length, request.count));
  }

  LLMKIT_DETAIL_INLINE void map(step_set maps) {
    if (maps == 0) return;
    // Sorting straight after a map that reorders ranks its ties as the wide row does.
    const step_set sorted_after = maps & through_last(maps & steps_.reordering());
    if constexpr (Plan::may_reorder) {
      if (sorted_after != 0) {
        map_into(shared_.candidates, sorted_after);
        for_each_rank(warp_, shared_.candidates, size_, [&](key entry, int rank) { shared_.shortlist[rank] = entry; });
      }
    }
    map_into(shared_.shortlist, maps & ~sorted_after);
  }

  LLMKIT_DETAIL_INLINE void map_into(key* entries, step_set maps) const {
    warp_.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = warp_.rank(); i < size_; i += Warp::size()) {
      float scores[] = {score(i)};
      steps_.map(maps, scores, [&](int /*only*/) { return id(i); });
      entries[i] = make_key(scores[0], id(i));
    }
    warp_.sync();
  }

  Warp warp_;
  const Plan& steps_;
  row_storage& shared_;
  int size_;
};

}  // namespace llmkit::detail
