// Finds the first `k` entries of a row exactly, for any `k`, and as a rule in one pass.
//
// A guess gives a range of keys that should hold the k-th. The pass counts the entries above that range, sets their
// bits, and lists those in it. Histograms then shrink the list until its keys are few enough to rank. If the guess
// missed, or the list overflowed, another pass follows with what this one has shown. No entry is ever dropped.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/bitmap.hpp>
#include <llmkit/engine/common/rank_guess.hpp>
#include <llmkit/team/widest_vectors.hpp>
#include <llmkit/team/workarounds.hpp>

namespace llmkit::detail {

/// What a pass found out about a range of keys.
struct pass_result {
  int above = 0;
  int inside = 0;
  const listed_entry* entries = nullptr;
  int listed = 0;  ///< If it is below `inside`, the entries that are missing have been counted in the pass's bins.
  bool saw_nan = false;
};

/// What becomes of a team's pass over a part of the row.
enum class merge_outcome : std::uint8_t {
  whole_row_known,  ///< The counts and the list are the whole row's.
  lost_entries,     ///< The counts are the whole row's, but the list is incomplete.
  not_last_block    ///< This block has published its part and exits; the last to arrive finishes the row.
};

/// For a team that has the row to itself. top_k/split.hpp has the other kind.
struct whole_row {
  int tiles = 0;
  int room = 0;                     ///< For the entries that a pass lists.
  std::uint32_t* bitmap = nullptr;  ///< Where the pass writes it.

  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_span span() const { return {0, tiles}; }

  template <class Team>
  LLMKIT_DETAIL_INLINE static merge_outcome merge_partials(const Team& /*team*/, pass_result& /*result*/) {
    return merge_outcome::whole_row_known;
  }
};

struct found_prefix {
  key floor = 0;  ///< Just the entries of the prefix reach it.
  int count = 0;  ///< Less than was asked for if the row has no more.
  bool saw_nan = false;
  bool not_last_block = false;  ///< Whether another team has found it, and this one knows nothing.
};

/// With `WritesBitmap`, it also leaves the prefix as a bitmap, which covers whole tiles.
template <class Team, class Row, bool WritesBitmap>
class count_search {
 public:
  /// `goal.count` is at most the width.
  LLMKIT_DETAIL_INLINE count_search(const Team& team, const Row& row, const count_space& space, std::uint32_t* bitmap,
                                    row_prefix goal)
      : team_(team), row_(row), space_(space), bitmap_(bitmap), goal_(goal), known_{goal.lowest_key(), end_of_keys} {
    if (goal.count == row.width) try_next({known_.low, known_.low});
    if (goal.count == 0 || known_.low == end_of_keys) try_next({end_of_keys, end_of_keys});
  }

  /// Collective. No thread may be using the space.
  template <class Share>
  LLMKIT_DETAIL_INLINE found_prefix find(const Share& share) {
    tile_span span = share.span();
    int room = share.room;
    std::uint32_t* bitmap = share.bitmap;
    LLMKIT_DETAIL_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      row_.width = opaque(row_.width);  // so that nothing of the rare paths is worked out before the loop
      shared().of_pass.clear(team_);
      if (team_.thread_rank() == 0) shared().above = shared().listed = shared().finalist_count = 0;
      const key_range tried = next_range(span, room).widened_to_tiles();
      team_.sync();
      pass_result result = pass(tried, span, bitmap);
      const merge_outcome merged = is_first ? share.merge_partials(team_, result) : merge_outcome::whole_row_known;
      if (merged == merge_outcome::not_last_block) return found_prefix{.not_last_block = true};
      if (const key floor = conclude(tried, result, merged); floor != no_edge) [[likely]] {
        return {to_real_score(floor), smaller(goal_.count, result.above + result.inside), result.saw_nan};
      }
      span = {0, tiles_in(row_.width)};
      room = space_.capacity;
      bitmap = bitmap_;
      team_.sync();
    }
  }

 private:
  using bins_type = key_bins<count_histogram::size>;

  static constexpr int most_finalists = Team::warp_size == 1 ? 32 : max_finalists;

  [[nodiscard]] LLMKIT_DETAIL_INLINE count_storage& shared() const { return *space_.shared; }

  LLMKIT_DETAIL_INLINE void try_next(key_range range) {
    known_ = range;
    guesses_left_ = 0;
  }

  LLMKIT_DETAIL_INLINE key_range next_range(tile_span span, int room) {
    if (guesses_left_ == 0) return known_;
    const float sigmas = --guesses_left_ > 0 ? 4 : 10;
    const key_range guessed = rank_guess(team_, row_, space_, goal_).range(sigmas, room, span);
    const key_range common = guessed.within(known_);
    return common.low <= common.end ? common : known_;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE pass_result pass(key_range range, tile_span span,
                                                      [[maybe_unused]] std::uint32_t* bitmap) const {
    const tile_threshold low(range.low);
    const tile_threshold end(range.end);
    std::uint32_t above = 0;
    bool saw_nan = false;
    with_widest_vectors([&] {
      saw_nan = row_.for_each_part(team_, span, [&]<class Part>(const Part& part, bool is_repeat) {
        auto inside = Part::subset::at_least(part.scores, low.at(part.first_id));
        const auto higher = Part::subset::at_least(part.scores, end.at(part.first_id));
        if constexpr (WritesBitmap) store_bitmap(team_, bitmap, 0, part, higher, is_repeat);
        if (is_repeat) return;
        above += higher.size();
        inside.remove(higher);
        list(part, inside, range);
      });
    });
    const int of_warp = team_.warp().total(static_cast<int>(above));
    if (team_.thread_rank() % Team::warp_size == 0)
      team_.fetch_add(shared().above, static_cast<std::uint32_t>(of_warp));
    saw_nan = team_.any(saw_nan);
    const auto inside = static_cast<int>(shared().listed);
    return {static_cast<int>(shared().above), inside, space_.list, smaller(inside, space_.capacity), saw_nan};
  }

  template <class Part>
  LLMKIT_DETAIL_INLINE void list(const Part& part, const typename Part::subset& inside, key_range range) const {
    const std::uint32_t count = inside.size();
    if (count == 0) return;
    auto at = static_cast<int>(team_.fetch_add(shared().listed, count));
    // A warp tests each entry sooner than it loops for its fullest lane.
    if (Team::warp_size > 1 && at + static_cast<int>(count) <= space_.capacity) [[likely]] {
      listed_entry* next = space_.list + at;
      return inside.for_all([&](int i, bool is_inside) {
        if (is_inside) *next++ = {part.id(i), part.scores[i]};
      });
    }
    inside.for_each([&](int i) {
      if (at < space_.capacity) {
        space_.list[at++] = {part.id(i), part.at(i)};
      } else {
        shared().of_pass.count_if(team_, true, bins_type(range).of(make_key(part.at(i), part.id(i))));
      }
    });
  }

  /// Calls `visit(key)` for each listed entry, and for some keys that are 0.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_key(const pass_result& result, Visit visit) const {
    for_each_batch<4>(team_, result.listed, [&]<class Batch>(Batch batch) {
      listed_entry own[Batch::size];
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) own[j] = result.entries[batch[j]];
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) visit(batch.has(j) ? make_key(own[j].score, own[j].id) : 0);
    });
  }

  /// Returns the floor; or `no_edge`, if it takes another pass.
  LLMKIT_DETAIL_INLINE key conclude(key_range tried, const pass_result& result, merge_outcome merged) {
    if (result.above > goal_.count) [[unlikely]] {
      known_.low = tried.end;
    } else if (result.above + result.inside < goal_.count && tried.low > goal_.lowest_key()) [[unlikely]] {
      known_.end = tried.low;
    } else if (merged == merge_outcome::lost_entries) [[unlikely]] {
      try_next(tried);
    } else {
      return settle(tried, result);
    }
    return no_edge;
  }

  /// Finds the floor within a range that holds it; or returns `no_edge`, if the list has overflowed.
  LLMKIT_DETAIL_INLINE key settle(key_range range, const pass_result& result) {
    radix_select<count_histogram> search{range, goal_.count - result.above, result.inside};
    if (search.target == 0) return range.end;
    if (search.inside <= search.target) search = {{range.low, range.low}, search.target, 0};
    const auto for_each = [&](auto visit) { for_each_key(result, [&](key entry) { visit(entry, 1); }); };
    if (search.inside > most_finalists) {
      // The pass has cleared the bins, and counted in them what the list had no room for.
      search.template shrink<false>(team_, bin_adder(team_, shared().of_pass), bins_type(range), for_each);
    }
    if (result.listed < result.inside) [[unlikely]] {
      try_next(search.range);
      return no_edge;
    }
    LLMKIT_DETAIL_NO_UNROLL
    while (search.inside > most_finalists) search.shrink(team_, shared().of_pass, for_each);
    return among_finalists(search.range, search.target, result);
  }

  /// Takes the listed keys above `range`, and the first `wanted` of the few in it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key among_finalists(key_range range, int wanted, const pass_result& result) const {
    count_storage& s = shared();
    const auto take = [&]([[maybe_unused]] key entry) {
      if constexpr (WritesBitmap) set_bit(team_, bitmap_, id_of(entry));
    };
    if (team_.thread_rank() == 0) s.floor = range.low;
    for_each_key(result, [&](key entry) {
      if (entry >= range.end) take(entry);
      if (range.contains(entry)) [[unlikely]] {
        s.finalists[team_.fetch_add(s.finalist_count, 1)] = entry;
      }
    });
    team_.sync();
    for_each_rank(team_, s.finalists, static_cast<int>(s.finalist_count), [&](key entry, int rank) {
      if (rank < wanted) take(entry);
      if (rank == wanted - 1) s.floor = entry;
    });
    team_.sync();
    return s.floor;
  }

  Team team_;
  Row row_;
  count_space space_;
  std::uint32_t* bitmap_;
  row_prefix goal_;
  key_range known_;  ///< It holds the last entry of the prefix, or is the floor if it is empty.
  int guesses_left_ = 2;
};

}  // namespace llmkit::detail
