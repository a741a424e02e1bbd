// Turns marks into ascending lists of ids.
//
// Each thread spells out a run of words into the team's memory, from where neighbouring threads write neighbouring
// ids. Were each to write its own, every id would take a memory transaction.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/index_writer.hpp>
#include <llmkit/engine/marks.hpp>

namespace llmkit::detail {

/// The marks of `width` ids from `first_id` on, which is a multiple of 32. Those past the width are clear.
struct marked_span {
  const std::uint32_t* words = nullptr;
  int first_id = 0;
  int width = 0;
  int count = 0;  ///< Of the marks that are set.
};

template <class Team>
class id_stage {
 public:
  /// `memory` has 256 bytes or more.
  LLMKIT_DETAIL_INLINE id_stage(const Team& team, byte_span memory)
      : team_(team),
        ids_(reinterpret_cast<int*>(memory.data)),
        capacity_(static_cast<int>(memory.size / (33 * sizeof(int))) * 32) {}

  /// Collective. Calls `write(first, count, id_at)` on every thread, for runs of the first `most` marked ids; or, with
  /// `inverts`, of the others.
  template <class Write>
  LLMKIT_DETAIL_INLINE void spell(const marked_span& marks, bool inverts, int most, Write write) const {
    const int all = inverts ? marks.width - marks.count : marks.count;
    const int wanted = smaller(all, most);
    const int words = words_for(marks.width);
    const int each = words_each(words, all);
    LLMKIT_DETAIL_NO_UNROLL
    for (int round = 0, done = 0; done < wanted; round += each * Team::size()) {
      const word_run run{marks, inverts, round + team_.rank() * each,
                         smaller(round + (team_.rank() + 1) * each, words)};
      const int own = run.count();
      const counted_off counted = team_.count_off(own);
      const int total = smaller(counted.total, wanted - done);
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < total; first += capacity_) {
        const int count = smaller(capacity_, total - first);
        if (first > 0) team_.sync();
        if (const int at = counted.before - first; at < count && at + own > 0) stage(run, at + own, count);
        team_.sync();
        write(done + first, count, [&](int i) { return ids_[place_of(i)]; });
      }
      done += total;
    }
  }

 private:
  struct word_run {
    const marked_span& marks;
    bool inverts;
    int begin;
    int end;

    [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t word(int index) const {
      return inverts ? ~marks.words[index] & bits_below(marks.width, index) : marks.words[index];
    }

    [[nodiscard]] LLMKIT_DETAIL_INLINE int count() const {
      int sum = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int index = begin; index < end; ++index) sum += cuda::std::popcount(word(index));
      return sum;
    }
  };

  /// One place in 33 stays empty, so that threads with full words write to different banks.
  LLMKIT_DETAIL_INLINE static unsigned place_of(int position) {
    return static_cast<unsigned>(position) + static_cast<unsigned>(position) / 32;
  }

  /// As many as should fill the memory once. An odd number keeps the threads' reads in different banks.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int words_each(int words, int ids) const {
    constexpr int most = 32;
    const int even_share = (words + Team::size() - 1) / Team::size();
    const int each = smaller(ids > capacity_ ? even_share * capacity_ / ids : even_share, most);
    return each == 2 ? 2 : each | 1;
  }

  /// Goes backwards, because a GPU finds the highest bit in one instruction. Positions outside `count` are left out.
  LLMKIT_DETAIL_INLINE void stage(const word_run& run, int end, int count) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = run.end - 1; index >= run.begin; --index) {
      const int first_id = run.marks.first_id + 32 * index;
      LLMKIT_DETAIL_NO_UNROLL
      for (std::uint32_t left = run.word(index); left != 0;) {
        const int bit = highest_bit(left);
        left ^= 1u << bit;
        if (static_cast<unsigned>(--end) < static_cast<unsigned>(count)) ids_[place_of(end)] = first_id + bit;
      }
    }
  }

  Team team_;
  int* ids_;
  int capacity_;
};

/// Which outputs a listing fills.
struct listed_forms {
  bool list = true;  ///< For order by rank, its ids are only held.
  bool sets = true;  ///< The mask and the complement.
};

/// Takes a row's marks in ascending spans.
template <class Team>
class index_listing {
 public:
  LLMKIT_DETAIL_INLINE index_listing(const Team& team, const index_writer& writer, byte_span memory, listed_forms forms)
      : team_(team), writer_(writer), stage_(team, memory), forms_(forms) {}

  /// The marks so far.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int count() const { return count_; }

  /// Collective. It does not end with a sync.
  template <class ScoreOf>
  LLMKIT_DETAIL_INLINE void add(const marked_span& marks, ScoreOf score_of) {
    if (forms_.sets) writer_.put_mask(team_, marks.first_id / 32, words_for(marks.width), marks.words);
    const int lists = forms_.sets && writer_.complement_capacity() > 0 ? 2 : 1;
    LLMKIT_DETAIL_NO_UNROLL
    for (int which = forms_.list ? 0 : 1; which < lists; ++which) {
      const bool inverts = which == 1;
      const int before = inverts ? marks.first_id - count_ : count_;
      const int room = (inverts ? writer_.complement_capacity() : writer_.capacity()) - before;
      stage_.spell(marks, inverts, room, [&](int first, int count, auto id_at) {
        if (inverts) {
          for_each_index(team_, count, [&](int i) { writer_.put_removed(before + first + i, id_at(i)); });
        } else if (writer_.is_by_rank()) {
          for_each_index(team_, count, [&](int i) { writer_.hold(before + first + i, id_at(i)); });
        } else {
          writer_.put_run(team_, before + first, count, id_at, score_of);
        }
      });
    }
    count_ += marks.count;
  }

  /// Collective. Takes a whole row through `marks`, which has room for `span_width` ids, a multiple of the tile width.
  /// `fill(first_id, width)` is collective, and sets marks that were cleared.
  template <class Fill, class ScoreOf>
  LLMKIT_DETAIL_INLINE void add_in_spans(int row_width, std::uint32_t* marks, int span_width, Fill fill,
                                         ScoreOf score_of) {
    LLMKIT_DETAIL_NO_UNROLL
    for (int first_id = 0; first_id < row_width; first_id += span_width) {
      const int width = smaller(span_width, row_width - first_id);
      team_.sync();
      clear_marks(team_, marks, width);
      team_.sync();
      fill(first_id, width);
      team_.sync();
      add({marks, first_id, width, count_marks(team_, marks, width)}, score_of);
    }
  }

 private:
  Team team_;
  const index_writer& writer_;
  id_stage<Team> stage_;
  listed_forms forms_;
  int count_ = 0;
};

/// For lists that have no scores.
struct no_scores {
  LLMKIT_DETAIL_INLINE float operator()(int /*id*/) const { return removed; }
};

}  // namespace llmkit::detail
