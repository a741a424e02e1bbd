// A row of which few entries are left. They are sorted, so every cut is a new length, and one warp finishes the chain.
#pragma once

#include <cstdint>
#include <llmkit/engine/chain/eval_rule.hpp>
#include <llmkit/engine/common/survey.hpp>
#include <llmkit/engine/wide/storage.hpp>

namespace llmkit::detail {

/// Entries that a map removes stay at the end of the list, where they weigh nothing and never win.
template <class Warp, class Plan>
class shortlist {
  using features = typename Plan::features;

 public:
  LLMKIT_DETAIL_INLINE shortlist(const Warp& warp, Plan& steps, row_storage& shared, int size)
      : warp_(warp), steps_(steps), shared_(shared), size_(size) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE const Warp& team() const { return warp_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int size() const { return size_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int id(int i) const { return id_of(shared_.list().keys[i]); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE float score(int i) const { return score_of(shared_.list().keys[i]); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE float best() const { return score(0); }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass total_mass() const {
    const float top = best();
    mass own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = warp_.thread_rank(); i < size_; i += Warp::size()) own += mass_of(score(i), top);
    return warp_.sum(own);
  }

  /// Collective. The position of the entry with which the running mass reaches `target_for(total)`; the size if none
  /// does. Each thread takes a run of neighbours, so that one scan serves the whole list.
  template <class TargetFor>
  [[nodiscard]] LLMKIT_DETAIL_INLINE int crossing_position(TargetFor target_for) const {
    constexpr int each = shortlist_capacity / Warp::size();
    const float top = best();
    const int begin = warp_.thread_rank() * each;
    const int count = Warp::size() == 1 ? size_ : each;
    mass running[each];
    mass own = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < count; ++i) {
      own += mass_of(begin + i < size_ ? score(begin + i) : removed, top);
      running[i] = own;
    }
    const mass before = warp_.exclusive_sum(own);
    const mass target = target_for(warp_.sum(own));
    int short_of_target = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < count; ++i) short_of_target += before + running[i] < target ? 1 : 0;
    return smaller(warp_.total(short_of_target), size_);
  }

  /// The length that a mass cut leaves, before its `min_keep`.
  LLMKIT_DETAIL_INLINE static int length_at(int crossing_position, const cut_request& request) {
    return crossing_position + (request.crossing_entry == crossing::keep ? 1 : 0);
  }

  /// Collective. Runs `rules`, and the `maps` around them, in the chain's order. The rule at `position` made the list.
  LLMKIT_DETAIL_INLINE void finish(step_set position, step_set maps, step_set rules) {
    LLMKIT_DETAIL_NO_UNROLL
    for (;; rules &= rules - 1) {
      note_scale(warp_, steps_, position, *this);
      map(maps & steps_.maps() & before_first(rules));
      maps &= ~before_first(rules);
      if (rules == 0 || best() == removed) return;
      position = first_of(rules);
      cut(request_of(warp_, steps_, position, *this));
    }
  }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE measured measure(stats needs) const {
    return measure_entries<features::may_measure>(warp_, needs, row_stats{.index = steps_.row(), .max = best()},
                                                  [&](auto visit) { for_each_live(visit); });
  }

  /// Collective.
  template <surveys Stage>
  [[nodiscard]] LLMKIT_DETAIL_INLINE Stage after_survey(const Stage& stage) const {
    return stage.after(survey(warp_, [&](auto visit) { for_each_live(visit); }));
  }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_entry(int wanted) const {
    bool is_found = false;
    for_each_live([&](float /*score*/, int own_id) { is_found |= own_id == wanted; });
    return warp_.any(is_found);
  }

  /// Collective. The last key, in the order of `nearness`, that a band keeps.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key band_edge(float depth, mass_goal goal, int count) const {
    constexpr int count_bits = 8;  // below each mass, so that one sum gives both
    key* keys = shared_.walk().reorder.keys;
    std::uint64_t* weights = shared_.walk().reorder.weights;
    warp_.sync();
    for_each_index(warp_, size_, [&](int i) {
      keys[i] = make_key(nearness(score(i), best(), depth), id(i));
      weights[i] = score(i) == removed ? 0 : mass_of(score(i), best()) << count_bits | 1;
    });
    warp_.sync();
    key edge = no_edge;
    for_each_prefix(
        warp_, size_, [&](int i) { return keys[i]; }, [&](int i) { return weights[i]; },
        [&](int i, std::uint64_t before) {
          const bool stays = before >> count_bits < goal.target || static_cast<int>(before % (1 << count_bits)) < count;
          if (stays) edge = smaller(edge, keys[i]);
        });
    return least_across(warp_, edge);
  }

  /// Collective. The key of the last entry that is at most `depth` below the best and not spared, if there is another.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key head_edge(step_set position, float depth) const {
    key last = no_edge;
    int count = 0;
    for_each_live([&](float own, int own_id) {
      if (!(difference(best(), own) <= depth) || !is_unspared(steps_, position, own_id)) return;
      last = smaller(last, make_key(own, own_id));
      ++count;
    });
    return warp_.total(count) > 1 ? least_across(warp_, last) : no_edge;
  }

 private:
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_live(Visit visit) const {
    for_each_index(warp_, size_, [&](int i) {
      if (score(i) != removed) visit(score(i), id(i));
    });
  }

  LLMKIT_DETAIL_INLINE void cut(const cut_request& request) {
    if (request.kind == cut_kind::all || request.count >= size_) return;
    int length = 0;
    if (request.kind == cut_kind::mass) {
      length = length_at(crossing_position([&](mass total) { return crossing_mass(request, total); }), request);
    } else if (request.kind != cut_kind::first) {
      for_each_index(warp_, size_, [&](int i) { length += request.admits(score(i), best()) ? 1 : 0; });
      length = warp_.total(length);
    }
    size_ = smaller(size_, larger(length, request.count));
  }

  LLMKIT_DETAIL_INLINE void map(step_set maps) {
    if (maps == 0) return;
    // Sorting straight after a map that reorders ranks its ties as the wide row does.
    const step_set sorted_after = maps & through_last(maps & steps_.reordering());
    if constexpr (features::may_reorder) {
      if (sorted_after != 0) {
        map_into(shared_.walk().reorder.keys, sorted_after);
        if (steps_.with_role(warp_, sorted_after, step::rearranges) != 0) {
          for_each_rank(warp_, shared_.walk().reorder.keys, size_,
                        [&](key entry, int rank) { shared_.list().keys[rank] = entry; });
        } else {
          close_gaps();
        }
      }
    }
    map_into(shared_.list().keys, maps & ~sorted_after);
  }

  /// Takes the live entries that a map has left as the list. They are in order already.
  LLMKIT_DETAIL_INLINE void close_gaps() {
    const key* entries = shared_.walk().reorder.keys;
    const int each = (size_ + Warp::size() - 1) / Warp::size();
    const int begin = warp_.thread_rank() * each;
    const int end = smaller(begin + each, size_);
    int own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = begin; i < end; ++i) own += entries[i] >= lowest_live_key ? 1 : 0;
    auto [next, total] = warp_.exclusive_scan(own);
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = begin; i < end; ++i) {
      if (entries[i] >= lowest_live_key || (total == 0 && i == 0)) shared_.list().keys[next++] = entries[i];
    }
    size_ = larger(total, 1);
  }

  LLMKIT_DETAIL_INLINE void map_into(key* entries, step_set maps) const {
    warp_.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = warp_.thread_rank(); i < size_; i += Warp::size()) {
      float scores[] = {score(i)};
      steps_.template map<typename features::entry_maps>(maps, scores, [&](int /*only*/) { return id(i); });
      entries[i] = make_key(scores[0], id(i));
    }
    warp_.sync();
  }

  Warp warp_;
  Plan& steps_;
  row_storage& shared_;
  int size_;
};

}  // namespace llmkit::detail
