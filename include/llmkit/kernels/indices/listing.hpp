// Writes a row's bitmap as a list, a mask and a complement.
#pragma once

#include <cstdint>
#include <llmkit/kernels/indices/compaction.hpp>
#include <llmkit/kernels/indices/writer.hpp>

namespace llmkit::detail {

/// Which outputs a listing fills.
struct listed_forms {
  bool list = true;  ///< For order by rank, its ids are only held.
  bool sets = true;  ///< The mask and the complement.
};

/// Takes a row's bitmap in ascending spans.
template <class Team>
class index_listing {
 public:
  /// `before` counts the row's ids that other teams list before this one's.
  LLMKIT_DETAIL_INLINE index_listing(const Team& team, const index_writer& writer, byte_span memory, listed_forms forms,
                                     int before = 0)
      : team_(team), writer_(writer), stage_(team, memory), forms_(forms), count_(before) {}

  /// The ids so far.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int count() const { return count_; }

  /// Collective. It does not end with a sync.
  template <class ScoreOf>
  LLMKIT_DETAIL_INLINE void add(const bitmap_span& bitmap, ScoreOf score_of) {
    const bool has_sets = forms_.sets && writer_.wants_sets();
    if (has_sets) [[unlikely]] {
      writer_.put_mask(team_, bitmap.first_id / 32, words_for(bitmap.width), bitmap.words);
      list(bitmap.inverted(), bitmap.first_id - count_, writer_.complement_capacity(), writer_.plain_row(true),
           [&](int first, int count, auto id_at) {
             for_each_index(team_, count, [&](int i) { writer_.put_removed(first + i, id_at(i)); });
           });
    }
    if (forms_.list) {
      list(bitmap, count_, writer_.capacity(), writer_.plain_row(), [&](int first, int count, auto id_at) {
        if (!writer_.is_by_rank()) return writer_.put_run(team_, first, count, id_at, score_of);
        for_each_index(team_, count, [&](int i) { writer_.hold(first + i, id_at(i)); });
      });
    }
    count_ += bitmap.count;
  }

  /// Collective. Takes a whole row through `bitmap`, which has room for `span_width` ids, a multiple of the tile width.
  /// `fill(first_id, width)` is collective, and sets bits of a cleared bitmap.
  template <class Fill, class ScoreOf>
  LLMKIT_DETAIL_INLINE void add_in_spans(int row_width, std::uint32_t* bitmap, int span_width, Fill fill,
                                         ScoreOf score_of) {
    LLMKIT_DETAIL_NO_UNROLL
    for (int first_id = 0; first_id < row_width; first_id += span_width) {
      const int width = smaller(span_width, row_width - first_id);
      team_.sync();
      clear_bitmap(team_, bitmap, width);
      team_.sync();
      fill(first_id, width);
      team_.sync();
      add({bitmap, first_id, width, count_bits(team_, bitmap, width)}, score_of);
    }
  }

 private:
  /// Lists from the position `before` on: into `plain`, or else by `write(first position, count, id_at)`.
  template <class Write>
  LLMKIT_DETAIL_INLINE void list(const bitmap_span& bitmap, int before, int capacity, std::int32_t* plain,
                                 Write write) const {
    if (before >= capacity) return;
    if (plain != nullptr && (Team::warp_size == 1 || 3 * bitmap.count > bitmap.width)) {
      return compact_by_words(team_, bitmap, capacity - before, plain + before);
    }
    stage_.compact(bitmap, capacity - before, [&](int first, int count, auto id_at) {
      if (plain == nullptr) return write(before + first, count, id_at);
      std::int32_t* into = plain + before + first;
      sweep<4>(team_, count, id_at, [&](int i, int id) { into[i] = id; });
    });
  }

  Team team_;
  const index_writer& writer_;
  staged_compaction<Team> stage_;
  listed_forms forms_;
  int count_;
};

/// For lists that have no scores.
struct no_scores {
  LLMKIT_DETAIL_INLINE float operator()(int /*id*/) const { return removed; }
};

}  // namespace llmkit::detail
