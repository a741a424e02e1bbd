// The draw: the live entry with the largest `score - best + gumbel(id)`.
#pragma once

#include <cstdint>
#include <llmkit/core/noise.hpp>
#include <llmkit/engine/shortlist.hpp>
#include <llmkit/engine/walk.hpp>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// The largest of these keys wins the draw.
LLMKIT_DETAIL_INLINE key race_key(const row_noise& noise, float below_best, int id) {
  return make_key(below_best + noise.gumbel(id), id);
}

struct drawn {
  int id = 0;
  float below_best = 0;
};

/// Collective. Every thread learns the winner.
template <class Warp, class Chain>
LLMKIT_DETAIL_INLINE drawn draw(const shortlist<Warp, Chain>& list, const row_noise& noise) {
  if (list.size() == 1) return {list.id(0), 0};
  const float best = list.best();
  key own = 0;
  int own_position = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = list.team().rank(); i < list.size(); i += Warp::size) {
    const key entry = race_key(noise, list.score(i) - best, list.id(i));
    own_position = entry > own ? i : own_position;
    own = larger(own, entry);
  }
  const key winner = list.team().max(own);
  const auto position = static_cast<int>(list.team().max(own == winner ? static_cast<key>(own_position) : 0));
  return {id_of(winner), list.score(position) - best};
}

/// Branch and bound over tiles: a tile's maximum and its largest noise bound all of its entries, so only about a
/// hundred entries of any row need noise of their own.
template <class Row>
class wide_race {
  using team_type = typename Row::team_type;
  using part = typename Row::part;

  /// Covers the last bits, in which maps and logarithms need not be monotonic.
  static constexpr float margin = 1e-4f;

 public:
  LLMKIT_DETAIL_INLINE wide_race(const Row& row, const row_noise& noise)
      : row_(row), noise_(noise), best_(row.best()) {}

  /// Collective. The winner's id.
  LLMKIT_DETAIL_INLINE int run() {
    row_.for_each_span([&](tile_span span) {
      try_best_entry(most_promising_tile(span));
      leader_ = row_.team.max(leader_);
      try_all_that_may_win(span);
      leader_ = row_.team.max(leader_);
    });
    return id_of(leader_);
  }

 private:
  /// The best score that an entry with this base score can reach in its tile.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float reach(float score, float tile_gumbel) const {
    return score - best_ + tile_gumbel + margin;
  }

  LLMKIT_DETAIL_INLINE void enter(float score, int id) {
    leader_ = larger(leader_, race_key(noise_, score - best_, id));
  }

  /// Notes each tile's largest noise. Returns the most promising of the tiles that these lanes looked at, or -1.
  LLMKIT_DETAIL_INLINE int most_promising_tile(tile_span span) const {
    key own = 0;
    for (int tile = span.begin + row_.team.rank(); tile < span.end; tile += team_type::size) {
      const float score = row_.mapped(row_.summaries.maxima[tile]);
      float gumbel = removed;
      if (row_.ceiling_key(tile) >= row_.floor && reach(score, row_noise::greatest_gumbel) >= score_of(leader_)) {
        gumbel = noise_.tile_gumbel(tile);
        own = larger(own, make_key(reach(score, gumbel), tile));
      }
      row_.shared().tile_gumbel[tile - span.begin] = gumbel;
    }
    own = row_.team.template reduce_lanes<team_type::tile_lanes>(own, [](key a, key b) { return larger(a, b); });
    return own == 0 ? -1 : id_of(own);
  }

  /// Gives the race a good score to beat.
  LLMKIT_DETAIL_INLINE void try_best_entry(int tile) {
    if (tile < 0) return;
    const key entry = row_.base_scores(row_.load(tile)).best_key();
    if (entry >= row_.floor) enter(row_.mapped(score_of(entry)), id_of(entry));
  }

  /// Lists the entries first, so that making their noise keeps all lanes busy.
  LLMKIT_DETAIL_INLINE void try_all_that_may_win(tile_span span) {
    row_storage& s = row_.shared();
    if (row_.team.rank() == 0) s.candidate_count = 0;
    const auto is_hot = [&](int tile) {
      return reach(row_.mapped(row_.summaries.maxima[tile]), s.tile_gumbel[tile - span.begin]) >= score_of(leader_);
    };
    row_.visit_hot(span, is_hot, [&](part scores) {
      const float gumbel = s.tile_gumbel[scores.first_id / tile_width - span.begin];
      const float to_beat = score_of(leader_);
      scores.remove_below(row_.floor);
      row_.map(scores);
      scores.for_each_where([&](float score) { return reach(score, gumbel) >= to_beat; },
                            [&](float score, int id) {
                              if (team_type::size == 1 || !row_.add_candidate(make_key(score, id))) enter(score, id);
                            });
    });
    const int count = smaller(static_cast<int>(s.candidate_count), candidate_capacity);
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row_.team.rank(); i < count; i += team_type::size)
      enter(score_of(s.candidates[i]), id_of(s.candidates[i]));
  }

  const Row& row_;
  const row_noise& noise_;
  float best_;
  key leader_ = make_key(row_noise::least_gumbel, last_id);  // the best entry is sure to beat this
};

/// Collective. Whether a live entry survives an open cut.
template <class Row>
LLMKIT_DETAIL_INLINE bool survives(const Row& row, const open_cut& cut, key entry) {
  const bool counts_own = cut.crossing_entry == crossing::drop;
  if (row.has_sums) {
    // Whole tiles overestimate the mass before the entry, at no load. The allowance covers their other rounding.
    const mass of_tiles = row.mass_of_tiles(entry);
    const mass at_most = of_tiles + (of_tiles >> 14) + static_cast<mass>(row.tiles());
    if (at_most < cut.target + (counts_own ? 0 : mass_of(row.mapped(score_of(entry)) - row.best()))) return true;
  }
  return row.mass_of_entries(counts_own ? entry : entry + 1) < cut.target;
}

/// The row after the maps that follow an open cut.
template <class Row>
LLMKIT_DETAIL_INLINE Row with_all_maps(Row row) {
  row.lead_maps = row.steps.maps() & ~row.base_maps;
  return row;
}

/// Collective. Every thread learns the winner. The winner of the whole row is also the winner after an open cut, if it
/// survives that cut. If it does not, neither does any entry after it, and the race is run again on the rest.
template <class Row>
LLMKIT_DETAIL_INLINE int draw(const Row& row, const open_cut& cut, const row_noise& noise) {
  Row field = with_all_maps(row);
  LLMKIT_DETAIL_NO_UNROLL
  for (;;) {
    const int id = wide_race<Row>(field, noise).run();
    if (cut.target == 0) return id;
    const key entry = make_key(row.base_score(id), id);
    if (survives(row, cut, entry)) return id;
    field.floor = entry + 1;
  }
}

}  // namespace llmkit::detail
