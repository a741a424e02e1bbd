// Shares a range of indices among a team, several at a time for each thread, so that their loads overlap.
#pragma once

#include <llmkit/core/keys.hpp>
#include <llmkit/core/rows.hpp>

namespace llmkit::detail {

/// The indices that one thread takes in one turn.
template <class Team, int Size>
struct index_batch {
  static constexpr int size = Team::warp_size == 1 ? 1 : Size;

  int first = 0;
  int end = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has(int j) const { return first + j * Team::size() < end; }

  /// Past the end this gives the last index again, so that loads need no branch.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int operator[](int j) const { return smaller(first + j * Team::size(), end - 1); }
};

/// Calls `visit(batch)` until the team has had all indices below `count`. Index `i` goes to thread `i % size`.
template <int Size, class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_batch(const Team& team, int count, Visit visit) {
  using batch = index_batch<Team, Size>;
  LLMKIT_DETAIL_NO_UNROLL
  for (int first = team.thread_rank(); first < count; first += batch::size * Team::size()) visit(batch{first, count});
}

/// Calls `use(i, load(i))` for each index below `count`.
template <int Size, class Team, class Load, class Use>
LLMKIT_DETAIL_INLINE void sweep(const Team& team, int count, Load load, Use use) {
  for_each_batch<Size>(team, count, [&]<class Batch>(Batch batch) {
    decltype(load(0)) loaded[Batch::size];
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j) loaded[j] = load(batch[j]);
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j) {
      if (batch.has(j)) use(batch[j], loaded[j]);
    }
  });
}

/// Calls `visit(i)` for each index below `count`.
template <class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_index(const Team& team, int count, Visit visit) {
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = team.thread_rank(); i < count; i += Team::size()) visit(i);
}

/// `scores[i] = change(scores[i], i)`. On a GPU a few take their turn at the front at a time: that keeps them in
/// registers, with a quarter of the code and of the registers that unrolling would take.
template <int Count, class Change>
LLMKIT_DETAIL_INLINE void transform_in_turns(float (&scores)[Count], Change change) {
  constexpr int at_once = Count == 16 ? 4 : Count;
  LLMKIT_DETAIL_NO_UNROLL
  for (int first = 0; first < Count; first += at_once) {
    float changed[at_once];
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < at_once; ++i) changed[i] = change(scores[i], first + i);
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < Count; ++i)
      scores[i] = i < Count - at_once ? scores[(i + at_once) % Count] : changed[i % at_once];
  }
}

}  // namespace llmkit::detail
