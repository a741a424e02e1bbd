// A row too large to hold: the input itself, the steps so far, and a summary of each tile.
//
// The maps so far fall into two runs. `base_maps` ends with the last map that reorders, and gives an entry its *base
// score*; most chains have none, and the base score is the input. `lead_maps` keep the order, so they run only on the
// few scores that matter. Keys and tile maxima are of base scores, and all cuts so far amount to one key, the floor.
#pragma once

#include <cstdint>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/chain/plan.hpp>
#include <llmkit/engine/common/plain_rows.hpp>
#include <llmkit/engine/wide/base_maps.hpp>
#include <llmkit/engine/wide/storage.hpp>
#include <llmkit/team/cluster.hpp>
#include <llmkit/team/team.hpp>
#include <type_traits>

namespace llmkit::detail {

struct found_entry {
  key base_key = 0;
  float score = removed;  ///< After the maps and the cuts so far.
};

/// An input that is not a whole row in memory has `score(id)`, and its own kind of `loaded_part`.
template <class Team, class T, class Input>
struct input_loader {
  using type = typename Input::template loaded<Team>;
};

template <class Team, class T>
struct input_loader<Team, T, const T*> {
  using type = loaded_by<Team, T>;
};

/// A call that is not inlined takes it by value, in registers.
template <thread_team Team, class Features, class T, class Input = const T*>
struct wide_row {
  static constexpr bool is_stored = std::is_pointer_v<Input>;

  using team_type = Team;
  using features = Features;
  using plan_type = plan<Features, Team::input>;
  using part = tile_part<T, Team::tile_lanes>;
  using loaded = typename input_loader<Team, T, Input>::type;
  using input_row = stored_row<Team, T>;

  Team team;
  plan_type steps;
  storage_ptr<row_storage, Team::input> storage;
  Input input;
  int width;
  tile_summaries summaries;

  step_set base_maps = 0;
  step_set lead_maps = 0;
  key floor = lowest_live_key;
  mass known_total = 0;  ///< Of the live entries, if the last cut has weighed them; or else 0.
  float best_base = removed;
  float best = removed;  ///< After the maps so far; `removed` if the row is dead.
  int best_tile = 0;
  bool is_clean = false;  ///< Whether the input is known to hold no NaN, and no +inf but under the overlay.
  bool has_sums = false;  ///< Whether the tile sums are of the scores after `lead_maps`. They may ignore the floor.
  summary fresh = summary::maxima;  ///< What the tiles say of the row exactly as it stands.
  bool is_refused = false;
  bool may_give_way = false;      ///< Whether a step that gives way is on.
  bool has_died = false;          ///< Whether the walk must start again without such steps.
  bool is_plain_overlay = false;  ///< Whether an overlay in shared memory is all that the base maps do.
  bool has_few = false;           ///< Whether a count has left no more entries than a long list holds.
  std::uint8_t blocks = 1;        ///< Of the row's cluster, which only the first pass or a draw may use.

  /// Chooses the statistics that the next pass computes for each tile, and forgets the others.
  LLMKIT_DETAIL_INLINE void expect(summary kind) {
    known_total = 0;
    fresh = kind;
    has_sums = kind == summary::sums || holds_entropy(kind);
  }

  /// Makes the row dead, because it broke a rule that the host could not check.
  LLMKIT_DETAIL_INLINE void refuse() {
    is_refused = true;
    best = best_base = removed;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE row_status dead_status() const { return status_of_dead(is_refused); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE row_storage& shared() const { return *storage.get(); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int tiles() const { return tiles_in(width); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int lane() const { return team.thread_rank() % Team::tile_lanes; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int tile_group() const { return team.thread_rank() / Team::tile_lanes; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int tiles_at_once() const { return Team::size() / Team::tile_lanes; }

  /// For teams of whole warps.
  [[nodiscard]] LLMKIT_DETAIL_INLINE auto cluster() const { return cluster_team(team, blocks); }

  /// Whether each block reads its part in a few turns.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_short_parts() const { return tiles() <= 4 * blocks * tiles_at_once(); }

  /// Whether this thread is one of those that do work too small for the whole team.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool in_first_warp() const { return team.thread_rank() < Team::warp_size; }

  /// The score that the maps so far give to a base score.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float mapped(float base) const { return steps.map_in_order(lead_maps, base); }

  /// A part after the maps so far.
  struct mapped_part {
    part values;  ///< They may be NaN or +inf, and mean nothing unless the entry is `in`.
    typename part::subset in;

    [[nodiscard]] LLMKIT_DETAIL_INLINE part clean_scores() const {
      part result = values;
      result.make_clean();
      in.for_all([&](int i, bool is_in) { result.scores[i] = is_in ? result.scores[i] : removed; });
      return result;
    }

    /// `exp(score - top)` for each entry; 0 unless it is `in`.
    [[nodiscard]] LLMKIT_DETAIL_INLINE part weights(float top) const {
      part result;
      result.first_id = values.first_id;
      in.for_all(
          [&](int i, bool is_in) { result.scores[i] = zero_unless(is_in, relative_weight(values.scores[i], top)); });
      return result;
    }
  };

  /// Maps the entries from the key `lowest` up.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mapped_part mapped(part base, key lowest) const {
    auto in = base.from(lowest);
    steps.map_in_order(lead_maps, base.scores, in);
    return {base, in};
  }

  /// No key of the tile is above its ceiling, and its best key reaches its sure key.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key ceiling_key(int tile) const {
    return make_key(summaries.maxima[tile], tile * tile_width);
  }
  [[nodiscard]] LLMKIT_DETAIL_INLINE key sure_key(int tile) const { return ceiling_key(tile) - (tile_width - 1); }

  /// `ceiling_key(tile) >= lowest`, without making the key.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_hot(int tile, key lowest) const {
    const float own = summaries.maxima[tile];
    const float edge = score_of(lowest);
    const bool may_tie = tile * tile_width <= id_of(lowest);
    return (own > edge) | ((own == edge) & may_tie);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE loaded load(int tile) const {
    loaded bits;
    bits.load(input, width, tile, lane());
    return bits;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_overlay() const {
    return (base_maps & (steps.touching() | steps.masks())) != 0;
  }

  /// For a row that `is_plain_overlay`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE overlay plain_overlay() const {
    return Team::input == address_space::global ? shared().changes.beside(&shared()) : shared().changes;
  }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE auto cleared_histogram() const {
    return bin_adder<Team, mass_histogram>::cleared(team, shared().search().histogram);
  }

  /// Turns clean input into base scores. The current floor is left to the caller.
  LLMKIT_DETAIL_INLINE void to_base(part& scores) const {
    if constexpr (features::may_reorder) {
      if (base_maps == 0) return;
      if (features::may_overlay && is_plain_overlay) return plain_overlay().template lay_over<features>(scores);
      guard_divisions_in(typename features::unmasked_maps{});
      scores = through_base_maps(steps, &shared().changes, base_maps, scores);
    }
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE part base_scores(const loaded& bits) const {
    part scores = bits.unpack();
    if (!is_clean) [[unlikely]] {
      scores.make_clean();
    }
    to_base(scores);
    return scores;
  }

  /// The base scores of clean input, for a row whose base maps are none, or a plain overlay. It compiles no other map.
  [[nodiscard]] LLMKIT_DETAIL_INLINE part plain_base_of(part scores) const {
    if constexpr (features::may_overlay) {
      if (is_plain_overlay) plain_overlay().template lay_over<features>(scores);
    }
    return scores;
  }

  /// `base_scores` for such a row.
  [[nodiscard]] LLMKIT_DETAIL_INLINE part plain_scores(const loaded& bits) const {
    part scores = bits.unpack();
    if (!is_clean) scores.make_clean();
    return plain_base_of(scores);
  }

  /// For a team of one thread: the maxima of a tile's width of tiles, in the form that it vectorises.
  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_part<float, 1> maxima_from(int first_tile) const {
    loaded_part<float, 1, Team::input> bits;
    bits.load(summaries.maxima, tiles(), tile_of(first_tile), 0);
    return bits.unpack();
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float input_score(int id) const {
    if constexpr (is_stored) {
      return clean(widen<T>(load_bits<Team::input>(input + id)));
    } else {
      return clean(input.score(id));
    }
  }

  /// One entry after the base maps. The current floor is left to the caller.
  [[nodiscard]] LLMKIT_DETAIL_INLINE base_entry base_of(int id) const {
    const float score = input_score(id);
    if constexpr (features::may_reorder) {
      if (base_maps != 0) return through_base_maps(steps, &shared().changes, base_maps, score, id);
    }
    return {score};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float base_score(int id) const { return base_of(id).score; }

  /// An id outside the row counts as removed.
  [[nodiscard]] LLMKIT_DETAIL_INLINE found_entry look_up(std::int64_t any_id) const {
    const auto id = static_cast<int>(any_id);
    const key entry = any_id >= 0 && any_id < width ? make_key(base_score(id), id) : 0;
    return {entry, entry >= floor ? mapped(score_of(entry)) : removed};
  }

  /// Calls `visit(span)` for runs of tiles that are short enough for the storage.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_span(Visit visit) const {
    split_for_storage({0, tiles()}, visit);
  }

  /// Collective. Lists the tiles that are `wanted`, so that the team can share them evenly wherever they lie.
  template <class Wanted>
  LLMKIT_DETAIL_INLINE int list_hot(tile_span span, Wanted wanted) const {
    row_storage& s = shared();
    if (team.thread_rank() == 0) s.hot_count = 0;
    team.sync();
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = span.begin + team.thread_rank(); tile < span.end; tile += 2 * Team::size()) {
      const int next = tile + Team::size();
      const std::uint32_t first = wanted(tile) ? 1 : 0;
      const std::uint32_t second = next < span.end && wanted(next) ? 1 : 0;
      if (first + second == 0) continue;
      std::uint16_t* listed = s.walk().hot_tiles + team.fetch_add(s.hot_count, first + second);
      if (first != 0) listed[0] = static_cast<std::uint16_t>(tile);
      if (second != 0) listed[first] = static_cast<std::uint16_t>(next);
    }
    team.sync();
    return static_cast<int>(s.hot_count);
  }

  /// Collective. Calls `visit(base_scores)` on each part of each tile that is `wanted`, and ends with a sync.
  template <class Wanted, class Visit>
  LLMKIT_DETAIL_INLINE void visit_hot(tile_span span, Wanted wanted, Visit visit) const {
    row_storage& s = shared();
    const int count = list_hot(span, wanted);
    const auto prefetch_at = [&](int i) {
      if (i < count) loaded::prefetch_tile(input, width, s.walk().hot_tiles[i], lane());
    };
    if (tile_group() < count) {
      loaded next = load(s.walk().hot_tiles[tile_group()]);
      prefetch_at(tile_group() + tiles_at_once());
      prefetch_at(tile_group() + 2 * tiles_at_once());
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = tile_group() + tiles_at_once();; i = opaque(i + tiles_at_once())) {
        prefetch_at(i + 2 * tiles_at_once());
        const part scores = base_scores(next);
        if (i < count) next = load(s.walk().hot_tiles[i]);
        visit(scores);
        if (i >= count) break;
      }
    }

    team.sync();
  }

  /// Collective. Calls `visit(base_scores)` on each part of every tile that may hold a key from `lowest` up.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void visit_down_to(key lowest, Visit visit) const {
    for_each_span([&](tile_span span) { visit_hot(span, [&](int tile) { return is_hot(tile, lowest); }, visit); });
  }

  /// Collective. How many entries have a key from `lowest` up.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int count_down_to(key lowest) const {
    int own = 0;
    visit_down_to(lowest, [&](part scores) { own += static_cast<int>(scores.from(lowest).size()); });
    return team.total(own);
  }

  /// Collective. Lists the keys from `lowest` up as candidates, and returns how many there are. If that is more than
  /// the capacity, the list holds some of them. With `Bounded`, only those below `end` count.
  template <bool Bounded = false>
  LLMKIT_DETAIL_INLINE int gather(key lowest, key end = 0) const {
    return gather_into<Bounded>(shared().search().candidates, candidate_capacity, lowest, end);
  }

  /// Collective. `gather` for any list.
  template <bool Bounded = false>
  LLMKIT_DETAIL_INLINE int gather_into(key* list, std::uint32_t capacity, key lowest,
                                       [[maybe_unused]] key end = 0) const {
    row_storage& s = shared();
    team.sync();  // the previous list may still be in use
    if (team.thread_rank() == 0) s.candidate_count = 0;
    visit_down_to(lowest, [&](part scores) {
      auto wanted = scores.from(lowest);
      if constexpr (Bounded) {
        part rest = scores;
        wanted.remove(rest.from(end));
      }
      const auto count = wanted.size();
      if (count == 0) return;
      std::uint32_t at = team.fetch_add(s.candidate_count, count);
      if (at >= capacity) return;
      wanted.for_each([&](int i) {
        if (at < capacity) list[at++] = make_key(scores.at(i), scores.id(i));
      });
    });
    return static_cast<int>(s.candidate_count);
  }

  /// Collective. About the mass of all tiles that may hold a key from `lowest` up. It needs `has_sums`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass mass_of_tiles(key lowest) const {
    mass own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = team.thread_rank(); tile < tiles(); tile += Team::size()) {
      if (!is_hot(tile, lowest)) continue;
      own += to_mass(relative_weight(mapped(summaries.maxima[tile]), best) * summaries.sums[tile]);
    }
    return team.sum(own);
  }

  /// With `one_by_one` it is the sum that a list gives. Otherwise it adds floats, which is faster.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass mass_of_part(const mapped_part& live, bool one_by_one) const {
    if (!one_by_one) return to_mass(live.weights(best).sum());
    mass own = 0;
    live.in.for_each([&](int i) { own += mass_of(live.values.at(i), best); });
    return own;
  }

  /// Collective. About the mass of the entries from `lowest` up.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass mass_of_entries(key lowest, bool one_by_one = false) const {
    mass own = 0;
    visit_down_to(lowest, [&](const part& scores) { own += mass_of_part(mapped(scores, lowest), one_by_one); });
    return team.sum(own);
  }

  /// Collective. The mass of the live entries.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass total_mass() const {
    if (known_total != 0) return known_total;
    return has_sums && floor == lowest_live_key ? mass_of_tiles(floor) : mass_of_entries(floor, has_few);
  }
};

static_assert(tiles_in(max_width) - 1 <= UINT16_MAX, "hot tiles are listed as 16-bit numbers");

}  // namespace llmkit::detail
