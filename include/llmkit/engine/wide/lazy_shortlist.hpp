// Makes a shortlist without taking the whole row through the maps that only lower scores, such as penalties.
//
// An entry's score before those maps bounds its score after them. So only the first few hundred entries go through
// them. If the cut then reaches below the bound on all others, a second list holds every entry that could matter.
#pragma once

#include <llmkit/engine/wide/make_shortlist.hpp>
#include <llmkit/engine/wide/overlay/tallies.hpp>

namespace llmkit::detail {

template <class Row>
class lazy_shortlist {
  using features = typename Row::features;
  using sources = typename features::sources;
  using id_index = decltype(lazy_phase::ids);

 public:
  /// The tile maxima are of `raw`, which lacks some of the base maps of `mapped`.
  LLMKIT_DETAIL_INLINE lazy_shortlist(const Row& raw, const Row& mapped)
      : raw_(raw), mapped_(mapped), deferred_(mapped.base_maps & ~raw.base_maps) {}

  /// Collective. Does what `make_shortlist` does, for the chain's first rule. Returns 0 if that takes the whole row.
  LLMKIT_DETAIL_INLINE int make(int k) {
    if (has_touches() && needs_global_summaries(raw_.width)) return 0;

    constexpr int spare_tiles = 44;  // so that one list serves although the likeliest tokens are the penalised ones
    const bool takes_all = features::may_cut_threshold && k == every_entry;
    const int wanted = takes_all ? 1 : k;
    key lowest =
        larger(lowest_live_key, bound_from_tiles(raw_, smaller(larger(wanted, 20) + spare_tiles, shortlist_capacity)));
    key edge = lowest_live_key;  // no entry below it stays

    LLMKIT_DETAIL_NO_UNROLL
    for (bool is_complete = false;; is_complete = true) {
      if (!list(lowest, is_complete) || !run_maps()) return 0;
      edge = larger(edge, bound_from_candidates(raw_, wanted, count_));
      if (takes_all && !lower_to_threshold(edge)) return 0;
      if (is_complete || lowest == lowest_live_key || ceiling_of(score_of(lowest)) < score_of(edge)) break;

      const auto may_stay = [&](float score) { return ceiling_of(score) >= score_of(edge); };
      lowest = make_key(lowest_score_where(raw_.team, raw_.best_base, score_of(edge), may_stay), last_id);
      if (takes_all) edge = lowest_live_key;
    }

    const int count = sift_candidates(raw_.team, raw_.shared(), count_, {edge, ~key{0}});
    if (count > (takes_all ? shortlist_capacity : finalist_capacity)) return 0;
    for_each_rank(raw_.team, raw_.shared().search().finalists, count,
                  [&](key entry, int rank) { put_in_shortlist(mapped_, k, entry, rank); });
    raw_.team.sync();
    return smaller(count, k);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE key* entries() const { return raw_.shared().search().candidates; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_touches() const { return (deferred_ & raw_.steps.touching()) != 0; }

  /// After a `gather`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_few_tiles() const {
    return raw_.shared().hot_count <= id_index::most_tiles;
  }

  /// No entry with this raw score has a higher base score.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float ceiling_of(float score) const {
    return raw_.steps.map_in_order(deferred_ & ~raw_.steps.reordering(), score);
  }

  /// Collective. Lists the raw entries from `lowest` up. If they are too many it raises that, unless it `needs_all`.
  LLMKIT_DETAIL_INLINE bool list(key& lowest, bool needs_all) {
    constexpr int rounds = 3;
    LLMKIT_DETAIL_NO_UNROLL
    for (int round = 1;; ++round) {
      count_ = raw_.gather(lowest);
      if (count_ <= candidate_capacity && (!has_touches() || has_few_tiles())) return true;
      if (needs_all || round == rounds) return false;
      lowest = larger(lowest, bound_from_candidates(raw_, shortlist_capacity, count_));
    }
  }

  /// Collective over each warp. Turns the key of the best entry into the lowest that the first rule then admits.
  LLMKIT_DETAIL_INLINE bool lower_to_threshold(key& best) {
    const cut_request request = raw_.steps.first_step(raw_.steps.rules()).request;
    mapped_.best_base = score_of(best);
    mapped_.best = mapped_.mapped(mapped_.best_base);
    if (mapped_.best == removed || !request.admits(mapped_.best, mapped_.best)) return false;
    best = lowest_admitted(mapped_, request);
    return true;
  }

  /// Collective. Gives the listed entries their base scores. Returns false for want of memory.
  LLMKIT_DETAIL_INLINE bool run_maps() {
    walk_memory& memory = raw_.shared().walk();
    overlay_arena<false> arena(span_of(memory.lazy_tallies), {span_of(memory.more_lazy_tallies), {}});
    [[maybe_unused]] tallies<typename Row::team_type, sources, const id_index&> mentions(raw_.team, memory.lazy.ids,
                                                                                         count_, raw_.width, arena);
    [[maybe_unused]] step_set counted = 0;
    if (has_touches()) {
      memory.lazy.ids.fill(
          raw_.team, memory.hot_tiles, static_cast<int>(raw_.shared().hot_count), count_,
          [&](int i) { return id_of(entries()[i]); }, raw_.shared().finalist_count);
    }

    LLMKIT_DETAIL_NO_UNROLL
    for (step_set left = deferred_; left != 0; left &= left - 1) {
      const step_set position = first_of(left);
      if ((position & raw_.steps.touching()) == 0) {
        map_all(position);
      } else if constexpr (features::may_touch) {
        const step& own = raw_.steps.first_step(position);
        const bool is_counted = counted != 0 && mention_alike<sources>(raw_.steps.first_step(counted), own);
        if (!is_counted) raw_.team.sync();  // other threads may still read the tallies
        if (!is_counted && !mentions.count(own, arena, no_naming{})) return false;
        counted = position;
        map_mentioned(position, mentions);
      }
    }
    raw_.team.sync();
    return true;
  }

  // A thread has the same entries throughout, so only the tallies need the team.
  LLMKIT_DETAIL_INLINE void map_all(step_set position) const {
    for_each_batch<2>(raw_.team, count_, [&]<class Batch>(Batch batch) {
      float scores[Batch::size];
      int ids[Batch::size];
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        const key entry = batch.has(j) ? entries()[batch[j]] : make_key(removed, 0);
        scores[j] = score_of(entry);
        ids[j] = id_of(entry);
      }
      guard_divisions_in(typename features::lazy_maps{});
      raw_.steps.template map<typename features::lazy_maps>(position, scores, [&](int j) { return ids[j]; });
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        if (batch.has(j)) entries()[batch[j]] = make_key(scores[j], ids[j]);
      }
    });
  }

  template <class Tallies>
  LLMKIT_DETAIL_INLINE void map_mentioned(step_set position, const Tallies& mentions) const {
    for_each_index(raw_.team, count_, [&](int i) {
      const key entry = entries()[i];
      const int cell = raw_.shared().walk().lazy.ids.cell_of(id_of(entry));
      if (!mentions.is_mentioned(cell) || entry < lowest_live_key) return;
      raw_.steps.template visit<typename features::touch_maps>(position, [&](const auto& stage) {
        const coord at{raw_.steps.row(), id_of(entry)};
        const float score = run_touch_map(stage, raw_.steps.first_step(position), score_of(entry), at, mentions[cell]);
        entries()[i] = make_key(score, at.id);
      });
    });
  }

  Row raw_;
  Row mapped_;
  step_set deferred_;
  int count_ = 0;  ///< Of the list.
};

}  // namespace llmkit::detail
