// Makes a row's overlay. A bitmap marks the ids that any stage touches and popcounts number them; then their scores go
// through the maps one stage after another, so that one table of tallies serves all stages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/overlay.hpp>
#include <llmkit/engine/overlay_arena.hpp>
#include <llmkit/engine/step_kinds.hpp>
#include <llmkit/engine/sweep.hpp>
#include <llmkit/engine/tallies.hpp>
#include <llmkit/engine/tile_load.hpp>

namespace llmkit::detail {

/// What a build may use besides the team's own overlay memory.
enum class build_with : std::uint8_t {
  spare_storage,  ///< Far memory, and the storage but for the tiles' maxima.
  all_memory,     ///< Far memory, and the whole storage.
  own_memory,     ///< The whole storage. Other teams are at work on the row.
};

template <class Row>
class overlay_builder {
  using kinds = typename Row::kinds;
  using sources = typename kinds::sources;
  using team_type = typename Row::team_type;

 public:
  LLMKIT_DETAIL_INLINE overlay_builder(const Row& row, build_with allowed)
      : row_(row), team_(row.team), memory_(arena_for(row.shared(), allowed)) {}

  /// Collective. Returns false for want of memory.
  LLMKIT_DETAIL_INLINE bool run() {
    if constexpr (kinds::may_mask) {
      if (!join_masks(row_.base_maps & row_.steps.masks())) return false;
    }
    if constexpr (kinds::may_touch) {
      made_.maps = row_.base_maps & through_last(row_.base_maps & row_.steps.touching());
      if (made_.maps != 0 && !(mark_touched() && load_scores() && run_maps())) return false;
    }
    if (team_.rank() == 0) row_.shared().changes = made_;
    return true;
  }

 private:
  LLMKIT_DETAIL_INLINE static overlay_arena arena_for(row_storage& shared, build_with allowed) {
    const std::size_t start =
        allowed == build_with::spare_storage ? offsetof(row_storage, sums) : offsetof(row_storage, maxima);
    const byte_span lent{reinterpret_cast<std::byte*>(&shared) + start, sizeof(row_storage) - start};
    return {lent, {shared.memory.near, allowed == build_with::own_memory ? byte_span{} : shared.memory.far}};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int words() const { return row_.tiles() * tile_bits::word_count; }

  LLMKIT_DETAIL_INLINE bool join_masks(step_set masks) {
    if (masks == 0) return true;
    made_.allowed = memory_.keep<tile_bits>(row_.tiles());
    if (made_.allowed == nullptr) return false;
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
    const step_set earlier = through_last(row_.steps.touching() & (position - 1));
    return earlier != 0 &&
           mention_alike<sources>(row_.steps.first_step(earlier / 2 + 1), row_.steps.first_step(position));
  }

  LLMKIT_DETAIL_INLINE bool mark_touched() {
    id_set& touched = made_.touched;
    touched = {memory_.keep<tile_bits>(row_.tiles()), memory_.keep<int>(row_.tiles())};
    if (touched.bits == nullptr || touched.slots_before == nullptr) return false;
    for_each_index(team_, row_.tiles(), [&](int tile) { touched.bits[tile] = {}; });
    const step_set touching = made_.maps & row_.steps.touching();
    fresh_mentions_ = team_.bits_where([&](int i) { return (touching >> i & 1) != 0 && !repeats_mentions(1u << i); });
    team_.sync();

    LLMKIT_DETAIL_NO_UNROLL
    for (step_set left = fresh_mentions_; left != 0; left &= left - 1) {
      for_each_mention<sources, 4>(
          team_, row_.steps.first_step(left), row_.width, nullptr,
          [&](int id, float /*amount*/) { team_.set_bits(word_of(touched.bits, id), bit_of(id)); });
    }
    team_.sync();
    number_touched();
    return true;
  }

  LLMKIT_DETAIL_INLINE void number_touched() {
    const int each = (row_.tiles() + team_type::size() - 1) / team_type::size();
    const int begin = team_.rank() * each;
    const int end = smaller(begin + each, row_.tiles());
    const auto count_in = [&](int tile) { return tile_bits(made_.touched.bits[tile]).count(); };
    int own = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = begin; tile < end; ++tile) own += count_in(tile);
    auto before = static_cast<int>(team_.exclusive_sum(static_cast<std::uint64_t>(own)));
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = begin; tile < end; ++tile) {
      made_.touched.slots_before[tile] = before;
      before += count_in(tile);
    }
    if (team_.rank() == team_type::size() - 1) row_.shared().broadcast[1] = static_cast<std::uint64_t>(before);
    team_.sync();
    slots_ = static_cast<int>(row_.shared().broadcast[1]);
  }

  LLMKIT_DETAIL_INLINE bool load_scores() {
    made_.scores = memory_.keep<float>(slots_);
    ids_ = memory_.borrow<int>(slots_);
    if (made_.scores == nullptr || ids_ == nullptr) return false;
    // By words, because a real vocabulary crowds its common tokens into a few tiles.
    for_each_index(team_, words(), [&](int index) {
      std::uint32_t bits = word_of(made_.touched.bits, 32 * index);
      if (bits == 0) return;
      LLMKIT_DETAIL_NO_UNROLL
      for (int slot = made_.touched.slot_of(32 * index); bits != 0; bits &= bits - 1) {
        ids_[slot++] = 32 * index + lowest_bit(bits);
      }
    });
    team_.sync();
    sweep<4>(
        team_, slots_, [&](int slot) { return row_.input_score(ids_[slot]); },
        [&](int slot, float score) {
          made_.scores[slot] = !kinds::may_mask || made_.allows(ids_[slot]) ? score : removed;
        });
    return true;
  }

  // A thread has the same slots throughout, so only the tallies need the team.
  LLMKIT_DETAIL_INLINE bool run_maps() {
    tallies<team_type, sources> mentions(team_, made_.touched, slots_, row_.width, memory_);
    bool has_memory = mentions.has_memory();
    row_.steps.for_each_order(made_.maps, [&](key floor_before, step_set run, step_set last) {
      if (has_memory && (last & fresh_mentions_) != 0)
        has_memory = mentions.count(row_.steps.first_step(last), memory_);
      if (!has_memory) return;
      const step_set touching = last & row_.steps.touching();
      const step_set for_all = run & row_.steps.maps_all();
      if (floor_before != lowest_live_key || for_all != 0) {
        for_each_index(team_, slots_, [&](int slot) {
          float score[] = {make_key(made_.scores[slot], ids_[slot]) >= floor_before ? made_.scores[slot] : removed};
          const step_set skipped = touching != 0 && mentions.is_mentioned(slot) ? touching : 0;
          row_.steps.map(for_all & ~skipped, score, [&](int /*only*/) { return ids_[slot]; });
          made_.scores[slot] = score[0];
        });
      }
      if (touching != 0) map_mentioned(touching, mentions);
    });
    return has_memory;
  }

  template <class Tallies>
  LLMKIT_DETAIL_INLINE void map_mentioned(step_set position, const Tallies& mentions) {
    for_each_index(team_, slots_, [&](int slot) {
      const float score = made_.scores[slot];
      if (score == removed || !mentions.is_mentioned(slot)) return;
      const coord at{row_.steps.row(), ids_[slot]};
      const tally own = mentions[slot];
      row_.steps.template visit<typename kinds::touch_maps>(
          position, [&](const auto& stage) { made_.scores[slot] = clean(static_cast<float>(stage(score, at, own))); });
    });
  }

  const Row& row_;
  team_type team_;
  overlay_arena memory_;
  overlay made_;
  step_set fresh_mentions_ = 0;  ///< The steps that cannot use the tallies of the one before.
  int slots_ = 0;
  int* ids_ = nullptr;  ///< For each slot.
};

/// Collective. Makes the overlay for the row's base maps. Returns false for want of memory, and leaves none then.
template <class Row>
LLMKIT_DETAIL_OUTLINE bool build_overlay(Row row, build_with allowed) {
  row.team.sync();  // the old one, or the storage, may still be in use
  const bool built = overlay_builder<Row>(row, allowed).run();
  if (!built && row.team.rank() == 0) row.shared().changes = {};
  row.team.sync();
  return built;
}

}  // namespace llmkit::detail
