// A row of which a rank has only some entries. It is as wide as the vocabulary and all other entries are removed, so
// the wide engine runs on it as it is, with global ids in masks, histories and noise.
#pragma once

#include <cstdint>
#include <llmkit/engine/wide/run_row.hpp>
#include <llmkit/sharded/messages.hpp>

namespace llmkit::detail {

/// The `loaded_part` of an input that has `fill(part, tile, lane)` and `prefetch(tile, lane)`.
template <class Team, class T>
class filled_part {
  using part = tile_part<T, Team::tile_lanes>;

 public:
  template <class Input>
  LLMKIT_DETAIL_INLINE static void prefetch_tile(const Input& input, int /*width*/, int tile, int lane) {
    input.template prefetch<Team>(tile, lane);
  }

  template <class Input>
  LLMKIT_DETAIL_INLINE void load(const Input& input, int /*width*/, int tile, int lane) {
    part_.first_id = part::layout::first_id(tile, lane);
    input.template fill<Team>(part_, tile, lane);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE part unpack() const { return part_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float raw_max() const {
    return part::reduce([&](int i) { return part_.scores[i]; }, [](float a, float b) { return max_or_nan(a, b); });
  }

 private:
  part part_{};
};

/// The ids from `first` up to `end`.
template <class T>
struct slice_input {
  template <class Team>
  using loaded = filled_part<Team, T>;

  const T* origin = nullptr;  ///< Where id 0 would lie.
  int first = 0;
  int end = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static slice_input of(const T* scores, int first_id, int width) {
    // As a number, since the address lies outside the caller's array.
    const auto address = reinterpret_cast<std::uintptr_t>(scores) - static_cast<std::uintptr_t>(first_id) * sizeof(T);
    return {reinterpret_cast<const T*>(address), first_id, first_id + width};  // NOLINT(performance-no-int-to-ptr)
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has(int id) const { return id >= first && id < end; }

  /// The tiles that start within the slice.
  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_span own_tiles() const { return {tiles_in(first), tiles_in(end)}; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float score(int id) const {
    return has(id) ? widen<T>(load_bits(origin + id)) : removed;
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void prefetch(int tile, int lane) const {
    if (has(tile * tile_width)) loaded_by<Team, T>::prefetch_tile(origin, end, tile, lane);
  }

  template <class Team, class Part>
  LLMKIT_DETAIL_INLINE void fill(Part& part, int tile, int lane) const {
    if (has(tile * tile_width)) [[likely]] {
      loaded_by<Team, T> bits;
      bits.load(origin, end, tile, lane);
      part = bits.unpack();
    } else {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Part::size; ++i) part.scores[i] = score(part.id(i));
    }
  }
};

/// The candidates of all ranks. `T` lays out its tiles as those of the logits, so that sums round alike.
template <class T>
struct candidate_input {
  template <class Team>
  using loaded = filled_part<Team, T>;

  const key* of_first_rank = nullptr;
  int rows = 0;
  std::int16_t ranks = 0;
  std::int16_t count = 0;  ///< Of each rank.

  /// Calls `visit(entry)` for the ids from `begin` up to `end`.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_in(int begin, int end, Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int rank = 0; rank < ranks; ++rank) {
      const key* entries = of_first_rank + std::int64_t{rank} * rows * (mailbox<slice_note>::head_words + count);
      if (const slice_note& note = mailbox<slice_note>::head_of(entries); note.end <= begin || note.first >= end)
        continue;
      int i = count_leading(entries, count, [&](key entry) { return id_of(entry) < begin; });
      LLMKIT_DETAIL_NO_UNROLL
      for (; i < count && id_of(entries[i]) < end; ++i) visit(entries[i]);
    }
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float best_in(int begin, int end) const {
    float best = removed;
    for_each_in(begin, end, [&](key entry) { best = larger(best, score_of(entry)); });
    return best;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float score(int id) const { return look_up(*this, id); }

  template <class Team>
  LLMKIT_DETAIL_INLINE static void prefetch(int /*tile*/, int /*lane*/) {}

  template <class Team, class Part>
  LLMKIT_DETAIL_INLINE void fill(Part& part, int tile, int /*lane*/) const {
    part = filled<Team>(*this, part, tile);
  }

 private:
  // These are calls, since the engine reads its input in many places, and the fast path in few.

  LLMKIT_DETAIL_OUTLINE static float look_up(candidate_input input, int id) { return input.best_in(id, id + 1); }

  template <class Team, class Part>
  LLMKIT_DETAIL_OUTLINE static Part filled(candidate_input input, Part part, int tile) {
    LLMKIT_DETAIL_UNROLL
    for (float& own : part.scores) own = removed;
    input.for_each_in(tile * tile_width, (tile + 1) * tile_width, [&](key entry) {
      const int at = part.index_of(id_of(entry));
      if constexpr (Team::warp_size == 1) {
        part.scores[at] = score_of(entry);
      } else {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < Part::size; ++i) part.scores[i] = i == at ? score_of(entry) : part.scores[i];
      }
    });
    return part;
  }
};

/// Collective. Binds the first `stages` of the chain.
template <class Features, class T, class Team, class Chain, class Input, row_job Job>
LLMKIT_DETAIL_INLINE auto bind_partial_row(const Team& team, row_storage& shared, const Chain& chain, int stages,
                                           const Input& input, int width, const Job& job, int index,
                                           const row_share& share) {
  if (team.thread_rank() == Team::size() - 1) prepare_storage<Team, Features>(shared, job, index, share);
  const bool is_too_long = stages < 0 || stages > max_stages;  // the host cannot see every chain
  tile_summaries summaries{shared.pass.maxima, shared.walk().sums};
  if (needs_global_summaries(width)) summaries = {share.summaries, share.summaries + tiles_in(width)};
  wide_row<Team, Features, T, Input> row{
      team, {team, chain, is_too_long ? 0 : stages, job.noise, shared.steps, index}, &shared, input, width, summaries};
  static_assert(sizeof(Input) <= 16, "with a larger row as its argument, nvcc 13.0 never finishes `build_overlay`");
  bind_to_spans(team, row.steps);
  row.is_refused = is_too_long || row.steps.is_invalid(team);
  if constexpr (Features::may_give_way) row.may_give_way = row.steps.has_role(team, step::gives_way);
  return row;
}

/// Collective. Takes in the maps before the first rule, and builds their overlay. The row has no summaries yet. If it
/// `is_refused`, it must be refused again once it has them.
template <class Row>
LLMKIT_DETAIL_INLINE void start_partial_row(Row& row, [[maybe_unused]] const row_share& share) {
  take_maps_before(row, row.steps.rules());
  if constexpr (Row::features::may_overlay) {
    if (row.has_overlay()) {
      const bool fits = build_first_overlay(row, share.memory.in_shared);
      row.is_plain_overlay = fits && (row.base_maps & row.steps.maps_all()) == 0;
      if (!fits && !build_overlay(row, false)) row.is_refused = true;
    }
  }
}

}  // namespace llmkit::detail
