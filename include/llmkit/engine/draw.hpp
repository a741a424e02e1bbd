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
  return make_key(below_best - fast_log(noise.variable(id)), id);
}

struct drawn {
  int id = 0;
  float below_best = 0;
};

/// Collective. Every thread learns the winner.
template <class Warp, class Plan>
LLMKIT_DETAIL_INLINE drawn draw(const shortlist<Warp, Plan>& list, const row_noise& noise) {
  if (list.size() == 1) return {list.id(0), 0};
  const float best = list.best();
  key own = 0;
  int own_position = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = list.team().rank(); i < list.size(); i += Warp::size()) {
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
  LLMKIT_DETAIL_INLINE wide_race(const Row& row, const row_noise& noise) : row_(row), noise_(noise), best_(row.best) {}

  /// Collective. The winner's id.
  LLMKIT_DETAIL_INLINE int run() {
    row_.for_each_span([&](tile_span span) {
      probe(span, most_promising_tile(span));
      leader_ = row_.team.max(leader_);
      try_all_that_may_win(span);
      leader_ = row_.team.max(leader_);
    });
    return id_of(leader_);
  }

 private:
  struct prospect {
    float reach = removed;
    row_noise::tile_least least;
  };

  /// No Gumbel noise in a tile is larger, since `-ln(1 - u) >= u`.
  LLMKIT_DETAIL_INLINE static float gumbel_at_most(float tile_uniform) {
    return margin - fast_log(tile_uniform * (1.0f / tile_width));
  }

  LLMKIT_DETAIL_INLINE static float exponential_at_most(float uniform) { return 4e-6f - fast_log(1 - uniform); }

  LLMKIT_DETAIL_INLINE void enter(float score, int id) {
    leader_ = larger(leader_, race_key(noise_, score - best_, id));
  }

  /// Notes the best that each tile can reach, and returns the most promising of those that this thread looked at.
  LLMKIT_DETAIL_INLINE prospect most_promising_tile(tile_span span) const {
    row_storage& s = row_.shared();
    const float hopeless_below = score_of(leader_) - row_noise::greatest_gumbel;
    prospect own;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = span.begin + row_.team.rank(); tile < span.end; tile += team_type::size()) {
      const float below_best =
          row_.is_hot(tile, row_.floor) ? row_.mapped(row_.summaries.maxima[tile]) - best_ : removed;
      float reach = removed;
      if (below_best >= hopeless_below) {
        const row_noise::tile_least least = noise_.least_in(tile);
        reach = below_best + gumbel_at_most(least.uniform);
        if (reach > own.reach) own = {reach, least};
        s.tile_uniform[tile - span.begin] = least.uniform;
      }
      s.tile_reach[tile - span.begin] = reach;
    }
    return own;
  }

  /// Gives the race a good score to beat. An unlikely entry wins by holding its tile's least variable, and a likely one
  /// is the best of its part, so those two are tried. A bound on their noise is enough: they will be entered again.
  LLMKIT_DETAIL_INLINE void probe(tile_span span, const prospect& own) {
    const auto max = [](key a, key b) { return larger(a, b); };
    const key pick = row_.team.template reduce_lanes<team_type::tile_lanes>(make_key(own.reach, own.least.id), max);
    row_.team.warp().sync();
    if (score_of(pick) == removed) return;
    const int tile = tile_of(id_of(pick));
    const auto bits = row_.load(tile);
    if (own.reach != removed && own.least.id < row_.width) {
      const key holder = make_key(row_.base_score(own.least.id), own.least.id);
      expect(holder, exponential_at_most(own.least.uniform) * (1.0f / tile_width));
    }
    const key best_of_part = row_.base_scores(bits).best_key();
    const float least = exponential_at_most(row_.shared().tile_uniform[tile - span.begin]) * (1.0f / tile_width);
    expect(best_of_part, least + exponential_at_most(noise_.excess_uniform(id_of(best_of_part))));
  }

  /// The winner scores at least what `entry` would with this variable.
  LLMKIT_DETAIL_INLINE void expect(key entry, float variable_at_most) {
    if (entry < row_.floor) return;
    const float at_least = row_.mapped(score_of(entry)) - best_ - fast_log(variable_at_most) - margin;
    leader_ = larger(leader_, make_key(at_least, last_id));
  }

  /// Lists the entries first, so that making their noise keeps all lanes busy.
  LLMKIT_DETAIL_INLINE void try_all_that_may_win(tile_span span) {
    row_storage& s = row_.shared();
    if (row_.team.rank() == 0) s.candidate_count = 0;
    const auto may_hold_winner = [&](int tile) { return s.tile_reach[tile - span.begin] >= score_of(leader_); };
    row_.visit_hot(span, may_hold_winner, [&](const part& base) {
      const float needed = score_of(leader_) - gumbel_at_most(s.tile_uniform[tile_of(base.first_id) - span.begin]);
      const auto mapped = row_.mapped(base, row_.floor);
      const part& values = mapped.values;
      auto may_win = mapped.in;
      may_win.keep_where([&](int i) { return values.scores[i] - best_ >= needed; });
      const std::uint32_t count = may_win.size();
      if (count == 0) return;
      // One thread does better to enter them at once, and so to raise the score to beat.
      std::uint32_t at = team_type::warp_size == 1 ? candidate_capacity : row_.team.fetch_add(s.candidate_count, count);
      may_win.for_each([&](int i) {
        if (at < candidate_capacity) [[likely]] {
          s.candidates[at++] = make_key(clean(values.at(i)), values.id(i));
        } else {
          enter(clean(values.at(i)), values.id(i));
        }
      });
    });
    const int count = smaller(static_cast<int>(s.candidate_count), candidate_capacity);
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = row_.team.rank(); i < count; i += team_type::size())
      enter(score_of(s.candidates[i]), id_of(s.candidates[i]));
  }

  const Row& row_;
  const row_noise& noise_;
  float best_;
  key leader_ = make_key(row_noise::least_gumbel, last_id);  // the best entry is sure to beat this
};

enum class verdict : std::uint8_t { stays, goes, too_close };

/// Collective. What an open cut does to a live entry.
template <class Row>
LLMKIT_DETAIL_INLINE verdict judge(const Row& row, const open_cut& cut, key entry) {
  const bool counts_own = cut.crossing_entry == crossing::drop;
  if (row.has_sums) {
    // Whole tiles overestimate the mass before the entry, at no load.
    const mass of_tiles = row.mass_of_tiles(entry);
    const mass own = counts_own ? 0 : mass_of(row.mapped(score_of(entry)), row.best);
    if (of_tiles + rounding_allowance(of_tiles) < cut.target + own) return verdict::stays;
  }
  const mass before = row.mass_of_entries(counts_own ? entry : entry + 1);
  if (before + rounding_allowance(before) < cut.target) return verdict::stays;
  return before >= cut.target + rounding_allowance(before) ? verdict::goes : verdict::too_close;
}

/// The row after the maps that follow an open cut.
template <class Row>
LLMKIT_DETAIL_INLINE Row with_all_maps(Row row) {
  row.lead_maps = row.steps.maps() & ~row.base_maps;
  row.best = row.mapped(row.best_base);
  return row;
}

/// Collective. Every thread learns the winner. The winner of the whole row is also the winner after an open cut, if it
/// survives that cut. If it does not, neither does any entry after it, and the race is run again on the rest.
/// Returns -1 if rounding could decide: the cut must then be carried out, for a draw to agree with `apply`.
template <class Row>
LLMKIT_DETAIL_INLINE int draw(const Row& row, const open_cut& cut, const row_noise& noise) {
  Row field = with_all_maps(row);
  LLMKIT_DETAIL_NO_UNROLL
  for (;;) {
    const int id = wide_race<Row>(field, noise).run();
    if (cut.target == 0) return id;
    const key entry = make_key(row.base_score(id), id);
    if (const verdict fate = judge(row, cut, entry); fate != verdict::goes) return fate == verdict::stays ? id : -1;
    field.floor = entry + 1;
  }
}

}  // namespace llmkit::detail
