// A row too large to hold: the input itself, the steps so far, and a summary of each tile.
//
// The maps so far fall into two runs. `base_maps` ends with the last map that reorders, and gives an entry its *base
// score*; most chains have none, and the base score is the input. `lead_maps` keep the order, so they run only on the
// few scores that matter. Keys and tile maxima are of base scores, and all cuts so far amount to one key, the floor.
#pragma once

#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/engine/mass.hpp>
#include <llmkit/engine/plan.hpp>
#include <llmkit/engine/storage.hpp>
#include <llmkit/engine/tile.hpp>

namespace llmkit::detail {

struct tile_span {
  int begin = 0;
  int end = 0;
};

template <class Team, class Chain, class T>
struct wide_row {
  using team_type = Team;
  using part = tile_part<T, Team::tile_lanes>;
  using loaded = loaded_part<T, Team::tile_lanes>;

  /// The tiles that the team holds at one time.
  static constexpr int tiles_at_once = Team::size / Team::tile_lanes;

  Team team;
  plan<Chain> steps;
  row_storage* storage;
  const T* input;
  int width;
  tile_summaries summaries;

  step_set base_maps = 0;
  step_set lead_maps = 0;
  key floor = lowest_live_key;
  float best_base = removed;
  int best_tile = 0;
  bool has_sums = false;  ///< Whether the tile sums are of the scores after `lead_maps`. They ignore the floor.

  [[nodiscard]] LLMKIT_DETAIL_INLINE row_storage& shared() const { return *in_shared(storage); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int tiles() const { return tiles_in(width); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int lane() const { return team.rank() % Team::tile_lanes; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int tile_slot() const { return team.rank() / Team::tile_lanes; }

  /// The score that the maps so far give to a base score.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float mapped(float base) const { return steps.map_in_order(lead_maps, base); }
  LLMKIT_DETAIL_INLINE void map(part& of_base) const { steps.map_in_order(lead_maps, of_base.scores); }

  /// The row's best score; `removed` if it is dead.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float best() const { return mapped(best_base); }

  /// No key of the tile is above its ceiling, and its best key reaches its sure key.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key ceiling_key(int tile) const {
    return make_key(summaries.maxima[tile], tile * tile_width);
  }
  [[nodiscard]] LLMKIT_DETAIL_INLINE key sure_key(int tile) const { return ceiling_key(tile) - (tile_width - 1); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE loaded load(int tile) const {
    loaded bits;
    bits.load(input, width, tile, lane());
    return bits;
  }

  /// Turns scores as loaded into clean base scores. The current floor is left to the caller.
  LLMKIT_DETAIL_INLINE void to_base(part& scores) const {
    scores.make_clean();
    for_each_order([&](key floor_before, step_set maps) {
      scores.remove_below(floor_before);
      steps.map(maps, scores.scores, [&](int i) { return scores.id(i); });
    });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE part base_scores(const loaded& bits) const {
    part scores = bits.unpack();
    to_base(scores);
    return scores;
  }

  /// The base score of an entry that is live.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float base_score(int id) const {
    float score[] = {clean(widen<T>(load_bits(input + id)))};
    for_each_order([&](key /*floor_before*/, step_set maps) { steps.map(maps, score, [&](int /*i*/) { return id; }); });
    return score[0];
  }

  /// Calls `visit(span)` for runs of tiles that are short enough for the storage.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_span(Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int begin = 0; begin < tiles(); begin += resident_tiles) {
      visit(tile_span{begin, smaller(begin + resident_tiles, tiles())});
    }
  }

  /// Collective. Calls `visit(base_scores)` on each part of each tile that `is_hot`, and ends with a sync. The hot
  /// tiles are listed first, so that the team shares them evenly wherever they lie.
  template <class IsHot, class Visit>
  LLMKIT_DETAIL_INLINE void visit_hot(tile_span span, IsHot is_hot, Visit visit) const {
    row_storage& s = shared();
    if (team.rank() == 0) s.hot_count = 0;
    team.sync();
    for (int tile = span.begin + team.rank(); tile < span.end; tile += Team::size) {
      if (is_hot(tile)) s.hot_tiles[team.fetch_add(s.hot_count, 1)] = static_cast<std::uint16_t>(tile);
    }
    team.sync();
    const auto count = static_cast<int>(s.hot_count);
    loaded next{};
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = tile_slot() - tiles_at_once; i < count; i += tiles_at_once) {
      const loaded current = next;
      if (i + tiles_at_once < count) next = load(s.hot_tiles[i + tiles_at_once]);
      if (i >= 0) visit(base_scores(current));
    }
    team.sync();
  }

  /// Collective. The same for every tile that may hold a key from `lowest` up.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void visit_down_to(key lowest, Visit visit) const {
    for_each_span(
        [&](tile_span span) { visit_hot(span, [&](int tile) { return ceiling_key(tile) >= lowest; }, visit); });
  }

  /// Collective. Lists the keys from `lowest` to `highest` as candidates, and returns how many there are. If that is
  /// more than the capacity, the list holds some of them.
  LLMKIT_DETAIL_INLINE int gather(key lowest, key highest = ~key{0}) const {
    row_storage& s = shared();
    team.sync();  // the previous list may still be in use
    if (team.rank() == 0) s.candidate_count = 0;
    const float low = score_of(lowest);
    const float high = highest == ~key{0} ? FLT_MAX : score_of(highest);
    visit_down_to(lowest, [&](const part& scores) {
      scores.for_each_where([&](float score) { return score >= low && score <= high; },
                            [&](float score, int id) {
                              const key entry = make_key(score, id);
                              if (entry >= lowest && entry <= highest) (void)add_candidate(entry);
                            });
    });
    return static_cast<int>(s.candidate_count);
  }

  /// False if the list is full.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool add_candidate(key entry) const {
    const std::uint32_t at = team.fetch_add(shared().candidate_count, 1);
    if (at < candidate_capacity) shared().candidates[at] = entry;
    return at < candidate_capacity;
  }

  /// Collective. The mass of all tiles that may hold a key from `lowest` up. It needs `has_sums`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass mass_of_tiles(key lowest) const {
    const float top = best();
    mass own = 0;
    for (int tile = team.rank(); tile < tiles(); tile += Team::size) {
      if (ceiling_key(tile) >= lowest) own += mass_of(mapped(summaries.maxima[tile]) - top, summaries.sums[tile]);
    }
    return team.sum(own);
  }

  /// Collective. The mass of the entries from `lowest` up.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass mass_of_entries(key lowest) const {
    const float top = best();
    mass own = 0;
    visit_down_to(lowest, [&](part scores) {
      scores.remove_below(lowest);
      map(scores);
      own += scores.reduce([&](float score) { return mass_of(score - top); }, [](mass a, mass b) { return a + b; });
    });
    return team.sum(own);
  }

  /// Collective. The mass of the live entries.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass total_mass() const {
    return has_sums && floor == lowest_live_key ? mass_of_tiles(floor) : mass_of_entries(floor);
  }

 private:
  /// Calls `visit(floor, maps)` for each run of `base_maps` that ends in a map that reorders.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_order([[maybe_unused]] Visit visit) const {
    if constexpr (plan<Chain>::may_reorder) {
      LLMKIT_DETAIL_NO_UNROLL
      for (step_set left = base_maps; left != 0;) {
        const step_set last = first_of(left & steps.reordering());
        const step_set run = left & (last | (last - 1));
        visit(steps.first_step(last).floor_before, run);
        left &= ~run;
      }
    }
  }
};

static_assert(tiles_in(max_width) - 1 <= UINT16_MAX, "hot tiles are listed as 16-bit numbers");

}  // namespace llmkit::detail
