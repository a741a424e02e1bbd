// Makes a row's overlay. A bitmap holds the ids that any stage touches and popcounts number them; then their scores go
// through the maps one stage after another, so that one table of tallies serves all stages.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/chain/features.hpp>
#include <llmkit/engine/wide/overlay/tallies.hpp>

namespace llmkit::detail {

template <class Row, bool UsesGlobal>
class overlay_builder {
  using features = typename Row::features;
  using sources = typename features::sources;
  using team_type = typename Row::team_type;
  using tallies_type = tallies<team_type, sources, id_set>;

 public:
  /// It borrows the storage, and with `spares_maxima` all of it but the tiles' maxima.
  LLMKIT_DETAIL_INLINE overlay_builder(const Row& row, const overlay_memory& memory, bool spares_maxima)
      : row_(row), team_(row.team), memory_(lent_by(row.shared(), spares_maxima), memory) {}

  /// Collective. Returns false for want of memory. The overlay is ready after the next sync.
  LLMKIT_DETAIL_INLINE bool run() {
    if constexpr (features::may_mask) {
      if (!join_masks(row_.base_maps & row_.steps.masks())) return false;
    }
    if constexpr (features::may_touch) {
      made_.maps = row_.base_maps & through_last(row_.base_maps & row_.steps.touching());
      if (made_.maps != 0 && !(mark_touched() && run_maps())) return false;
    }
    if (team_.thread_rank() == 0) row_.shared().changes = made_;
    return true;
  }

 private:
  LLMKIT_DETAIL_INLINE static byte_span lent_by(row_storage& shared, bool spares_maxima) {
    return spares_maxima ? span_of(shared.pass.later_overlay) : span_of(shared.first_overlay);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int words() const { return row_.tiles() * tile_bits::word_count; }

  LLMKIT_DETAIL_INLINE bool join_masks(step_set masks) {
    if (masks == 0) return true;
    made_.allowed = memory_.template keep<tile_bits>(row_.tiles());
    made_.has_mask = true;
    if (memory_.is_exhausted()) return false;
    LLMKIT_DETAIL_NO_UNROLL
    for (step_set left = masks; left != 0; left &= left - 1) {
      row_.steps.first_step(left).stage.template visit_as<mask_map>([&](const mask_map& mask) {
        sweep<8>(
            team_, words(), [&](int index) { return mask.word(index); },
            [&](int index, std::uint32_t bits) {
              std::uint32_t& joined = word_of(made_.allowed, 32 * index);
              joined = left == masks ? bits : joined & bits;
            });
      });
    }
    return true;
  }

  /// Whether the step at `position` mentions what the one before it that touches ids does.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool repeats_mentions(step_set position) const {
    const step_set earlier = row_.steps.touching() & (position - 1);
    return earlier != 0 &&
           mention_alike<sources>(row_.steps.first_step(last_of(earlier)), row_.steps.first_step(position));
  }

  LLMKIT_DETAIL_INLINE bool mark_touched() {
    id_set& touched = made_.touched;
    touched = {memory_.template keep<tile_bits>(row_.tiles()), memory_.template keep<tile_cells>(row_.tiles())};
    if (memory_.is_exhausted()) return false;
    for_each_index(team_, row_.tiles(), [&](int tile) { touched.bits[tile] = {}; });
    const step_set touching = made_.maps & row_.steps.touching();
    fresh_mentions_ = team_.bits_where([&](int i) { return (touching >> i & 1) != 0 && !repeats_mentions(1u << i); });
    team_.sync();

    LLMKIT_DETAIL_NO_UNROLL
    for (step_set left = fresh_mentions_; left != 0; left &= left - 1) mark(row_.steps.first_step(left));
    team_.sync();
    number_touched();
    return true;
  }

  LLMKIT_DETAIL_INLINE void mark(const step& own) const {
    const auto set_bit = [&](int id, auto /*more*/) { team_.set_bits(word_of(made_.touched.bits, id), bit_of(id)); };
    if (const id_view plain = plain_ids_of<sources>(own); plain.given()) {
      return for_each_listed(team_, plain, row_.width, [](int id) { return id; }, set_bit);
    }
    run_reader runs;
    if_repeats<sources>(own, [&](const repeats& asked) {
      constexpr int telling_run = 4;  // few tokens follow one so long, and a spare bit does no harm
      runs.shortest = runs.longest = smaller(asked.at_least, telling_run);
    });
    for_each_mention<sources>(team_, own, row_.width, runs, set_bit);
  }

  /// The numbers are ready after the next sync.
  LLMKIT_DETAIL_INLINE void number_touched() {
    const int each = (row_.tiles() + team_type::size() - 1) / team_type::size();
    const int begin = team_.thread_rank() * each;
    const int end = smaller(begin + each, row_.tiles());
    int own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = begin; tile < end; ++tile) {
      const tile_bits bits = made_.touched.bits[tile];
      tile_cells cells{.first = own};
      LLMKIT_DETAIL_UNROLL
      for (int w = 0; w < tile_bits::word_count; ++w) {
        cells.before_word |= static_cast<std::uint32_t>(own - cells.first) << 8 * w;
        own += cuda::std::popcount(bits.words[w]);
      }
      made_.touched.cells[tile] = cells;
    }
    const auto [before, total] = team_.exclusive_scan(own);
    cells_ = total;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = begin; tile < end; ++tile) made_.touched.cells[tile].first += before;
  }

  // A thread has the same cells throughout, so only the tallies need the team.
  LLMKIT_DETAIL_INLINE bool run_maps() {
    made_.scores = memory_.template keep<float>(cells_);
    if constexpr (features::may_choose) {
      if (row_.steps.with_role(team_, made_.maps, step::starts_choice) != 0) {
        made_.aside = memory_.template keep<float>(cells_);
      }
    }
    tallies_type mentions(team_, made_.touched, cells_, row_.width, memory_);
    ids_ = memory_.template borrow<int>(cells_);
    if (memory_.is_exhausted()) return false;

    const step_set touching = made_.maps & row_.steps.touching();
    const step_set followers = team_.bits_where([&](int i) { return (touching >> i & 1) != 0 && follows(1u << i); });
    LLMKIT_DETAIL_NO_UNROLL
    for (step_set left = touching, done = 0; left != 0; left &= ~done) {
      const step_set first = first_of(left);
      const step_set group = left & before_first(left & ~first & ~followers);
      if ((first & fresh_mentions_) != 0) {
        const auto name_cell = [&](int cell, int id) {
          if (!UsesGlobal && done == 0) ids_[cell] = id;
        };
        if (!mentions.count(row_.steps.first_step(first), memory_, name_cell)) return false;
      }
      if (done == 0) load_scores(mentions);
      map_all(made_.maps & ~done & (first | (first - 1)), first, mentions);
      map_mentioned(group, mentions);
      done = through_last(group);
    }
    return true;
  }

  /// Whether nothing happens between the previous step that touches ids and the one at `position`, which shares its
  /// tallies.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool follows(step_set position) const {
    const step_set earlier = made_.maps & (position - 1);
    return (position & (fresh_mentions_ | row_.steps.maps_all())) == 0 &&
           through_last(earlier) == through_last(earlier & row_.steps.touching()) &&
           row_.steps.first_step(position).floor_before == lowest_live_key;
  }

  /// As a rule the first stage has mentioned every touched id, and so has named all cells. In global memory it names
  /// none, since it would wait for each atomic.
  LLMKIT_DETAIL_INLINE void load_scores(const tallies_type& of_first) {
    bool has_unnamed = UsesGlobal;
    if (!UsesGlobal && (fresh_mentions_ != first_of(fresh_mentions_) || of_first.may_skip_mentions())) {
      for_each_index(team_, cells_, [&](int cell) { has_unnamed |= !of_first.is_mentioned(cell); });
      has_unnamed = team_.any(has_unnamed);
    }
    if (has_unnamed) name_cells();
    sweep<4>(
        team_, cells_, [&](int cell) { return row_.input_score(ids_[cell]); },
        [&](int cell, float score) {
          made_.scores[cell] = !features::may_mask || made_.allows(ids_[cell]) ? score : removed;
        });
  }

  // By words, because a real vocabulary crowds its common tokens into a few tiles.
  LLMKIT_DETAIL_INLINE void name_cells() {
    for_each_index(team_, words(), [&](int index) {
      std::uint32_t bits = word_of(made_.touched.bits, 32 * index);
      if (bits == 0) return;
      LLMKIT_DETAIL_NO_UNROLL
      for (int cell = made_.touched.cell_of(32 * index); bits != 0; bits &= bits - 1) {
        ids_[cell++] = 32 * index + lowest_bit(bits);
      }
    });
    team_.sync();
  }

  /// Runs the cuts and the plain calls of `maps`, whose `last` has `mentions`.
  LLMKIT_DETAIL_INLINE void map_all(step_set maps, step_set last, const tallies_type& mentions) {
    row_.steps.for_each_order(maps, [&](key floor_before, step_set run, [[maybe_unused]] step_set last_of_run) {
      const step_set for_all = run & row_.steps.maps_all();
      if (floor_before == lowest_live_key && for_all == 0) return;
      for_each_index(team_, cells_, [&](int cell) {
        float score[] = {make_key(made_.scores[cell], ids_[cell]) >= floor_before ? made_.scores[cell] : removed};
        row_.steps.map(mentions.is_mentioned(cell) ? for_all & ~last : for_all, score,
                       [&](int /*only*/) { return ids_[cell]; });
        if constexpr (features::may_choose) {
          if (made_.aside != nullptr) row_.steps.first_step(last_of_run).swap_aside(score[0], made_.aside[cell]);
        }
        made_.scores[cell] = score[0];
      });
    });
  }

  LLMKIT_DETAIL_INLINE void map_mentioned(step_set group, const tallies_type& mentions) {
    for_each_batch<4>(team_, cells_, [&]<class Batch>(Batch batch) {
      float scores[Batch::size];
      int ids[Batch::size];
      tally own[Batch::size];
      bool is_mentioned[Batch::size];
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        is_mentioned[j] = batch.has(j) && mentions.is_mentioned(batch[j]);
        scores[j] = is_mentioned[j] ? made_.scores[batch[j]] : removed;
        ids[j] = ids_[batch[j]];
        if (is_mentioned[j]) own[j] = mentions[batch[j]];
      }
      LLMKIT_DETAIL_NO_UNROLL
      for (step_set left = group; left != 0; left &= left - 1) {
        row_.steps.template visit<typename features::touch_maps>(left, [&](const auto& stage) {
          LLMKIT_DETAIL_UNROLL
          for (int j = 0; j < Batch::size; ++j) {
            if (scores[j] == removed) continue;
            scores[j] =
                run_touch_map(stage, row_.steps.first_step(left), scores[j], {row_.steps.row(), ids[j]}, own[j]);
          }
        });
      }
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        if (is_mentioned[j]) made_.scores[batch[j]] = scores[j];
      }
    });
  }

  const Row& row_;
  team_type team_;
  overlay_arena<UsesGlobal> memory_;
  overlay made_;
  step_set fresh_mentions_ = 0;  ///< The steps that cannot use the tallies of the one before.
  int cells_ = 0;
  int* ids_ = nullptr;  ///< For each cell.
};

/// Collective. Makes the overlay for the row's base maps, in the team's own memory. Returns false if that is too small.
template <class Row>
LLMKIT_DETAIL_INLINE bool build_first_overlay(const Row& row, byte_span in_shared) {
  const bool built = overlay_builder<Row, false>(row, {in_shared, {}}, false).run();
  row.team.sync();
  return built;
}

/// What all overlays of the row need, going by the lengths of its own lists.
template <class Row>
LLMKIT_DETAIL_INLINE demand demand_of_row(const Row& row) {
  using sources = typename Row::features::sources;
  demand own{.masks = row.steps.masks() != 0, .chooses = Row::features::may_choose};
  step_set previous = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (step_set left = row.steps.touching(); left != 0; previous = left, left &= left - 1) {
    const step& next = row.steps.first_step(left);
    if (previous != 0 && mention_alike<sources>(row.steps.first_step(previous), next)) continue;
    own.touches += mention_count<sources>(next);
    if_repeats<sources>(next,
                        [&](const repeats& asked) { own.repeats = larger<std::int64_t>(own.repeats, asked.size()); });
  }
  return own;
}

/// Collective. Gives the row its global memory, if that comes from a pool.
template <class Row>
LLMKIT_DETAIL_INLINE void take_lease(const Row& row) {
  row_storage& s = row.shared();
  if (row.team.thread_rank() == 0 && s.memory.pool.memory != nullptr && s.lease.units == 0) {
    s.memory.in_global = s.memory.pool.take(row.team, overlay_size_for(demand_of_row(row), row.width).total(), s.lease);
  }
  row.team.sync();
}

/// Collective. It comes after all other work on the row.
template <class Team>
LLMKIT_DETAIL_INLINE void end_lease(const Team& team, const row_storage& shared) {
  if (shared.lease.units == 0) return;
  team.sync();
  if (team.thread_rank() == 0) shared.memory.pool.give_back(team, shared.lease);
}

/// Collective. Makes the overlay in shared and global memory, for a team that has the row to itself. Leaves no overlay
/// if it fails.
template <class Row>
LLMKIT_DETAIL_OUTLINE bool build_overlay(Row row, bool spares_maxima) {
  row.team.sync();  // the old one, or the storage, may still be in use
  take_lease(row);
  const bool built = overlay_builder<Row, true>(row, row.shared().memory, spares_maxima).run();
  if (!built && row.team.thread_rank() == 0) row.shared().changes = {};
  row.team.sync();
  return built;
}

/// Collective. Builds the overlay anew in the middle of a walk.
template <class Row>
LLMKIT_DETAIL_INLINE bool rebuild_overlay(Row& row) {
  return out_of_line(row, [](const Row& own) { return build_overlay(own, true); });
}

}  // namespace llmkit::detail
