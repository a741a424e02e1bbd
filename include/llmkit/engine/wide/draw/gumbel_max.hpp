// Finds the entry of a wide row with the largest `score - best + gumbel(id)`.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/wide/storage.hpp>
#include <llmkit/team/widest_vectors.hpp>

namespace llmkit::detail {

LLMKIT_DETAIL_INLINE float log_variable(const row_noise& noise, int id) { return fast_log(noise.variable(id)); }

/// The largest of these keys wins the draw.
LLMKIT_DETAIL_INLINE key gumbel_key(const row_noise& noise, float below_best, int id) {
  return make_key(below_best - log_variable(noise, id), id);
}

/// Covers the last bits, in which maps and logarithms need not be monotonic.
inline constexpr float draw_margin = 1e-4f;

/// No Gumbel noise in a tile is larger, since `-ln(1 - u) >= u`.
LLMKIT_DETAIL_INLINE float gumbel_at_most(float tile_uniform) {
  return draw_margin - log_at_least(tile_uniform * (1.0f / tile_width));
}

LLMKIT_DETAIL_INLINE float exponential_at_most(float uniform) { return 4e-6f - fast_log(1 - uniform); }

/// The entry with a tile's least variable has this much Gumbel noise or more.
LLMKIT_DETAIL_INLINE float gumbel_at_least(float tile_uniform) {
  return -draw_margin - fast_log(exponential_at_most(tile_uniform) * (1.0f / tile_width));
}

/// A handicap turns an entry's `score - best` into the lower or equal one that enters the draw.
struct no_handicap {
  /// Some entry beats this, unless the handicap removes all.
  static constexpr float least_winner = row_noise::least_gumbel;

  LLMKIT_DETAIL_INLINE float operator()(float below_best, int /*id*/) const { return below_best; }
};

/// Branch and bound over tiles: a tile's maximum and its largest noise bound all of its entries, so only a few
/// hundred entries of any row need noise of their own.
template <class Row, class Handicap = no_handicap>
class gumbel_max {
  using team_type = typename Row::team_type;
  using part = typename Row::part;

  static constexpr bool is_serial = team_type::warp_size == 1;

  /// Tiles that reach less than this seldom raise the score to beat. The best tile reaches ln 128 or more.
  static constexpr float long_shot = 2;

 public:
  LLMKIT_DETAIL_INLINE gumbel_max(const Row& row, const row_noise& noise, const Handicap& handicap = {})
      : row_(row), noise_(noise), handicap_(handicap) {}

  /// Collective. The winner's id. It is `last_id` if the handicap removes all, or a map gives one score two results.
  LLMKIT_DETAIL_INLINE int run() {
    row_.for_each_span([&](tile_span span) {
      if (!admits_all_live_tiles(span)) {
        probe(span, most_promising_tile(span));
        leader_ = row_.team.max(leader_);
      }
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

  LLMKIT_DETAIL_INLINE void enter(float score, int id) {
    leader_ = larger(leader_, gumbel_key(noise_, handicap_(score - row_.best, id), id));
  }

  /// Collective. If a cut has left few tiles, it is quicker to enter all that they hold than to bound it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool admits_all_live_tiles(tile_span span) const {
    constexpr int threads_per_tile = 16;
    if (row_.floor == lowest_live_key || team_type::size() < threads_per_tile) return false;
    row_storage& s = row_.shared();
    int live = 0;
    for_each_index(row_.team, span.end - span.begin, [&](int i) {
      const bool is_live = row_.is_hot(span.begin + i, row_.floor);
      live += is_live ? 1 : 0;
      s.walk().draw.tile_reach[i] = is_live ? INFINITY : removed;
      s.walk().draw.tile_uniform[i] = row_noise::least_uniform;
    });
    return row_.team.total(live) * threads_per_tile <= team_type::size();
  }

  /// Notes the best that each tile can reach, and returns the most promising of those that this thread looked at.
  LLMKIT_DETAIL_INLINE prospect most_promising_tile(tile_span span) const {
    if constexpr (is_serial) {
      if (row_.floor == lowest_live_key) return most_promising_of_all(span);
    }
    row_storage& s = row_.shared();
    const float hopeless_below = score_of(leader_) - row_noise::greatest_gumbel;
    prospect own;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = span.begin + row_.team.thread_rank(); tile < span.end; tile += team_type::size()) {
      const float below_best =
          row_.is_hot(tile, row_.floor) ? row_.mapped(row_.summaries.maxima[tile]) - row_.best : removed;
      float reach = removed;
      if (below_best >= hopeless_below) {
        const row_noise::tile_least least = noise_.least_in(tile);
        reach = below_best + gumbel_at_most(least.uniform);
        if (reach > own.reach) own = {reach, least};
        s.walk().draw.tile_uniform[tile - span.begin] = least.uniform;
      }
      s.walk().draw.tile_reach[tile - span.begin] = reach;
    }
    return own;
  }

  /// `most_promising_tile` without a branch for each tile, so that a CPU makes their noise in vectors.
  [[nodiscard]] LLMKIT_DETAIL_INLINE prospect most_promising_of_all(tile_span span) const {
    static_assert(resident_tiles % tile_width == 0, "the notes must have room for whole parts");
    draw_phase& notes = row_.shared().walk().draw;
    key best = 0;
    with_widest_vectors([&] {
      const row_noise noise = noise_;
      for (int first = span.begin; first < span.end; first += tile_width) {
        auto reach = row_.maxima_from(first);
        auto is_live = reach.from(lowest_live_key);
        row_.steps.map_in_order(row_.lead_maps, reach.scores, is_live);
        float* uniforms = notes.tile_uniform + (first - span.begin);
        for (int i = 0; i < tile_width; ++i) uniforms[i] = noise.least_in(first + i).uniform;
        is_live.for_all([&, top = row_.best](int i, bool is_in) {
          const float own = clean(reach.scores[i]) - top + gumbel_at_most(uniforms[i]);
          reach.scores[i] = number_or_removed(own + zero_unless(!is_in, removed));
        });
        for (int i = 0; i < tile_width; ++i) notes.tile_reach[first - span.begin + i] = reach.scores[i];
        best = larger(best, reach.best_key());
      }
    });
    return {score_of(best), noise_.least_in(id_of(best))};
  }

  /// Gives the search a good score to beat. An unlikely entry wins by holding its tile's least variable, and a likely
  /// one is the best of its part, so those two are tried. A bound on their noise is enough: they will be entered again.
  LLMKIT_DETAIL_INLINE void probe(tile_span span, const prospect& own) {
    const auto max = [](key a, key b) { return larger(a, b); };
    const key pick = row_.team.template reduce_lanes<team_type::tile_lanes>(make_key(own.reach, own.least.id), max);
    row_.team.warp().sync();
    if (score_of(pick) < long_shot) return;
    const int tile = tile_of(id_of(pick));
    const auto bits = row_.load(tile);
    if (own.reach >= long_shot && own.least.id < row_.width) {
      const key holder = make_key(row_.base_score(own.least.id), own.least.id);
      expect(holder, exponential_at_most(own.least.uniform) * (1.0f / tile_width), own.reach);
    }
    const key best_of_part = row_.base_scores(bits).best_key();
    const float least =
        exponential_at_most(row_.shared().walk().draw.tile_uniform[tile - span.begin]) * (1.0f / tile_width);
    expect(best_of_part, least + exponential_at_most(noise_.excess_uniform(id_of(best_of_part))), score_of(pick));
  }

  /// The winner scores at least what `entry` would with this variable.
  LLMKIT_DETAIL_INLINE void expect(key entry, float variable_at_most, float tile_reach) {
    if (entry < row_.floor) return;
    const float at_least =
        handicap_(row_.mapped(score_of(entry)) - row_.best, id_of(entry)) - fast_log(variable_at_most);
    // A map's rounding may lift an entry above its tile's maximum, and the tile must stay in the search.
    leader_ = larger(leader_, make_key(smaller(at_least, tile_reach) - draw_margin, last_id));
  }

  /// Lists the entries first, so that making their noise keeps all lanes busy.
  LLMKIT_DETAIL_INLINE void try_all_that_may_win(tile_span span) {
    row_storage& s = row_.shared();
    if (row_.team.thread_rank() == 0) s.candidate_count = 0;
    const auto may_hold_winner = [&](int tile) {
      return s.walk().draw.tile_reach[tile - span.begin] >= score_of(leader_);
    };
    row_.visit_hot(span, may_hold_winner, [&](const part& base) {
      if (is_serial && !may_hold_winner(tile_of(base.first_id))) return;  // the leader has moved since the listing
      const float tile_uniform = s.walk().draw.tile_uniform[tile_of(base.first_id) - span.begin];
      with_widest_vectors([&] { list_contenders(base, tile_uniform); });
    });
    enter_contenders();
  }

  /// Lists the entries of a part that may beat the leader.
  LLMKIT_DETAIL_INLINE void list_contenders(const part& base, float tile_uniform) {
    row_storage& s = row_.shared();
    const float needed = score_of(leader_) - gumbel_at_most(tile_uniform);
    const auto mapped = row_.mapped(base, row_.floor);
    const part& values = mapped.values;
    auto may_win = mapped.in;
    may_win.keep_where([&](int i) { return difference(values.scores[i], row_.best) >= needed; });
    const std::uint32_t count = may_win.size();
    if (count == 0) return;
    if constexpr (is_serial) return enter_at_once(values, may_win);
    std::uint32_t at = row_.team.fetch_add(s.candidate_count, count);
    may_win.for_each([&](int i) {
      if (at < candidate_capacity) [[likely]] {
        s.walk().draw.contenders[at++] = make_key(clean(values.at(i)), values.id(i));
      } else {
        enter(clean(values.at(i)), values.id(i));
      }
    });
  }

  /// One thread does better to raise the score to beat as it goes. An entry's own uniform is at most its variable,
  /// unless it holds its tile's least, so most are ruled out before any logarithm.
  LLMKIT_DETAIL_INLINE void enter_at_once(const part& values, const typename part::subset& may_win) {
    const int holder = noise_.least_in(tile_of(values.first_id)).id;
    may_win.for_each([&](int i) {
      const float score = clean(values.at(i));
      const float reach = score - row_.best + draw_margin - log_at_least(noise_.excess_uniform(values.id(i)));
      if (values.id(i) == holder || reach >= score_of(leader_)) enter(score, values.id(i));
    });
  }

  LLMKIT_DETAIL_INLINE void enter_contenders() {
    const row_storage& s = row_.shared();
    const key* contenders = s.pass.walk.draw.contenders;
    for_each_index(row_.team, smaller(static_cast<int>(s.candidate_count), candidate_capacity),
                   [&](int i) { enter(score_of(contenders[i]), id_of(contenders[i])); });
  }

  const Row& row_;
  const row_noise& noise_;
  Handicap handicap_;
  key leader_ = make_key(handicap_.least_winner, last_id);
};

}  // namespace llmkit::detail
