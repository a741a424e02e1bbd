// Writes one row's results in every form that the caller asked for.
#pragma once

#include <cstdint>
#include <llmkit/core/divisor.hpp>
#include <llmkit/core/index_outputs.hpp>
#include <llmkit/engine/common/bitmap.hpp>

namespace llmkit::detail {

/// Checked outputs.
struct index_targets {
  int capacity = 0;       ///< Of the list.
  bool has_list = false;  ///< Whether there are ids or pairs, even of capacity 0.
  bool is_by_rank = false;
  bool wants_sets = false;    ///< Whether there is a mask or a complement.
  bool wants_totals = false;  ///< Whether there are counts or a status.
  /// `ids` and `complement` again, where they take plain 32-bit ids and nothing goes with them; or else null.
  matrix<std::int32_t> plain_ids;
  matrix<std::int32_t> plain_complement;

  divisor page_size;
  /// For a pooled row: a word for each tile, which is not 0 if it met a NaN.
  const std::uint32_t* nan_flags = nullptr;
  index_outputs out;
};

inline index_targets targets_for(const index_outputs& out, int capacity) {
  const bool has_pages = out.pages.table.given();
  const bool is_plain = !has_pages && !out.scores.given() && !out.pairs.given();
  return {.capacity = capacity,
          .has_list = out.ids.given() || out.pairs.given(),
          .is_by_rank = out.order == index_order::by_rank && capacity > 0,
          .wants_sets = out.mask.given() || out.complement.given(),
          .wants_totals = out.counts.given() || out.complement_counts.given() || out.status.given(),
          .plain_ids = is_plain ? out.ids.words() : matrix<std::int32_t>{},
          .plain_complement = has_pages ? matrix<std::int32_t>{} : out.complement.words(),
          .page_size = divisor(has_pages ? out.pages.size : 1),
          .out = out};
}

class index_writer {
 public:
  LLMKIT_DETAIL_INLINE index_writer(const index_targets& targets, int row)
      : targets_(targets), out_(targets.out), row_(row) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE int capacity() const { return targets_.capacity; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int complement_capacity() const { return out_.complement.width(); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_by_rank() const { return targets_.is_by_rank; }

  /// Whether a list of `count` ids must be cut to its best entries.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool must_cut(int count) const { return capacity() > 0 && count > capacity(); }

  /// Whether an output needs the ids as a bitmap.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_sets() const { return targets_.wants_sets; }

  /// The row of the list or of its complement, if storing an id there is all that it takes to list it; or else null.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int32_t* plain_row(bool of_complement = false) const {
    const matrix<std::int32_t>& plain = of_complement ? targets_.plain_complement : targets_.plain_ids;
    return plain.first != nullptr ? plain.row(row_) : nullptr;
  }

  /// Lists `id`, with the score `score_of(id)`, unless the position is past the capacity.
  template <class ScoreOf>
  LLMKIT_DETAIL_INLINE void put(int position, int id, ScoreOf score_of) const {
    if (position >= capacity()) return;
    if (std::int32_t* plain = plain_row(); plain != nullptr) [[likely]] {
      plain[position] = id;
      return;
    }
    if (out_.scores.given()) put_score(position, score_of(id));
    put_slot(position, slot_of(id, pages()));
  }

  /// Every thread of the team calls it. Lists `id_at(i)` at `first + i`, within the capacity.
  template <class Team, class IdAt, class ScoreOf>
  LLMKIT_DETAIL_INLINE void put_run(const Team& team, int first, int count, IdAt id_at, ScoreOf score_of) const {
    if (out_.scores.given()) {
      sweep<4>(
          team, count, [&](int i) { return score_of(id_at(i)); },
          [&](int i, float score) { put_score(first + i, score); });
    }
    const id_view table = pages();
    sweep<4>(
        team, count, [&](int i) { return slot_of(id_at(i), table); },
        [&](int i, std::int64_t slot) { put_slot(first + i, slot); });
  }

  LLMKIT_DETAIL_INLINE void put_removed(int position, int id) const {
    out_.complement.write(row_, position, fitted(slot_of(id, pages()), out_.complement));
  }

  /// Every thread of the team calls it. `first` counts words.
  template <class Team>
  LLMKIT_DETAIL_INLINE void put_mask(const Team& team, int first, int count, const std::uint32_t* words) const {
    if (out_.mask.given()) for_each_index(team, count, [&](int i) { put_mask_word(first + i, words[i]); });
  }

  LLMKIT_DETAIL_INLINE void put_mask_word(int index, std::uint32_t bits) const { out_.mask.write(row_, index, bits); }

  /// Until it is listed, a position can hold a plain id. That gives a sort all the room it needs.
  LLMKIT_DETAIL_INLINE void hold(int position, int id) const {
    if (out_.ids.given()) return out_.ids.write(row_, position, id);
    out_.pairs.write(pair_at(position), 1, id);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int held(int position) const {
    return out_.ids.given() ? out_.ids.read(row_, position) : out_.pairs.read(pair_at(position), 1);
  }

  /// Every thread of the team calls it. Pads the outputs of a row of `width`, and writes its counts and status.
  template <class Team>
  LLMKIT_DETAIL_INLINE void finish(const Team& team, int width, int count, int removed_count, row_status status) const {
    if (count < capacity() || wants_sets()) [[unlikely]] {
      pad(team, width, count, removed_count);
    }
    put_totals(team, width, count, removed_count, status);
  }

  /// `finish` for outputs that need no padding.
  template <class Team>
  LLMKIT_DETAIL_INLINE void put_totals(const Team& team, int width, int count, int removed_count,
                                       row_status status) const {
    if (!targets_.wants_totals) return;
    if (team.thread_rank() >= Team::warp_size) return;
    if (targets_.nan_flags != nullptr && pool_saw_nan(team.warp(), width)) status = status | row_status::saw_nan;
    if (team.thread_rank() != 0) return;
    if (out_.counts.given()) out_.counts.write(row_, count);
    if (out_.complement_counts.given()) out_.complement_counts.write(row_, removed_count);
    const bool is_cut =
        (targets_.has_list && count > capacity()) || (out_.complement.given() && removed_count > complement_capacity());
    out_.status.write(row_, is_cut ? status | row_status::truncated : status);
  }

 private:
  template <class Team>
  LLMKIT_DETAIL_INLINE void pad(const Team& team, int width, int count, int removed_count) const {
    for_each_index(team, capacity() - count, [&](int i) {
      out_.scores.write(row_, count + i, removed);
      put_slot(count + i, -1);
    });
    for_each_index(team, complement_capacity() - removed_count,
                   [&](int i) { out_.complement.write(row_, removed_count + i, -1); });
    const int words = words_for(width);
    for_each_index(team, out_.mask.width() - words, [&](int i) { put_mask_word(words + i, 0); });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int pair_at(int position) const { return row_ * capacity() + position; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE id_view pages() const { return out_.pages.table[row_]; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t slot_of(int id, const id_view& table) const {
    if (!out_.pages.table.given()) return id;
    const int index = id / targets_.page_size;
    const std::int64_t page = index < table.size() ? table[index] : -1;
    const int size = targets_.page_size.value();
    return page < 0 || page > INT32_MAX ? -1 : page * size + (id - index * size);
  }

  LLMKIT_DETAIL_INLINE static std::int64_t fitted(std::int64_t slot, const output_table<id_output>& into) {
    return slot > INT32_MAX && into.element_bytes() == 4 ? -1 : slot;
  }

  /// The sum turns -0 into +0, as a way through a key does.
  LLMKIT_DETAIL_INLINE void put_score(int position, float score) const {
    out_.scores.write(row_, position, score + 0.0f);
  }

  LLMKIT_DETAIL_INLINE void put_slot(int position, std::int64_t slot) const {
    out_.ids.write(row_, position, fitted(slot, out_.ids));
    if (!out_.pairs.given()) return;
    out_.pairs.write(pair_at(position), 0, row_);
    out_.pairs.write(pair_at(position), 1, fitted(slot, out_.pairs));
  }

  template <class Warp>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool pool_saw_nan(const Warp& warp, int width) const {
    std::uint32_t seen = 0;
    for_each_index(warp, tiles_in(width), [&](int tile) { seen |= targets_.nan_flags[tile]; });
    return warp.any(seen != 0);
  }

  const index_targets& targets_;
  const index_outputs& out_;
  int row_;
};

/// Of a row that is no padding.
LLMKIT_DETAIL_INLINE row_status status_of_list(int count, bool saw_nan = false) {
  return (count == 0 ? row_status::dead : row_status::ok) | status_of_input(saw_nan);
}

}  // namespace llmkit::detail
