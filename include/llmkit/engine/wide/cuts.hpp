// Carries out a cut on a wide row, by raising its floor or by moving to a shortlist.
#pragma once

#include <cstdint>
#include <llmkit/engine/wide/make_shortlist.hpp>
#include <llmkit/engine/wide/prefix_search.hpp>
#include <llmkit/engine/wide/shortlist.hpp>

namespace llmkit::detail {

/// Collective. Searches as `select` does, which overwrites the tiles' sums.
template <class Row>
LLMKIT_DETAIL_INLINE key counted_floor(const Row& row, row_prefix wanted) {
  using input_row = typename Row::input_row;
  const count_space space = count_space_in(span_of(row.shared().pass.count_search));
  count_search<typename Row::team_type, input_row, false> search(row.team, {row.input, row.width}, space, nullptr,
                                                                 wanted);
  row.team.sync();
  const key floor = search.find(whole_row{row.tiles(), space.capacity}).floor;
  row.team.sync();
  return floor;
}

/// A cut keeps the entries from some key up, and its first `count` too. One loop settles the key and then the count, so
/// that the two long algorithms in it, the shortlist and the prefix search, are each compiled once.
template <class Row>
class wide_cut {
 public:
  /// `goal` is for a mass cut.
  LLMKIT_DETAIL_INLINE wide_cut(Row& row, const cut_request& request, mass_goal goal, bool stays_wide)
      : row_(row), request_(request), goal_(goal), by_mass_(request.kind == cut_kind::mass), stays_wide_(stays_wide) {}

  /// Collective. Returns the size of the shortlist that the cut made, or 0 if the row is still wide.
  LLMKIT_DETAIL_INLINE int run() {
    if (request_.kind == cut_kind::all || request_.count >= row_.width) return 0;
    if (request_.kind == cut_kind::first && request_.count <= max_long_count) row_.has_few = true;
    row_.known_total = 0;
    bool tries_all = settle_threshold();

    key shortlist_floor = tries_all ? larger(row_.floor, lowest_) : row_.floor;
    LLMKIT_DETAIL_NO_UNROLL
    while (tries_all || lowest_ == unknown || !surely_keeps_count()) {
      const int wanted = tries_all ? every_entry : shortlist_to_try();
      const int size = wanted > 0 ? make_shortlist(row_, wanted, shortlist_floor) : 0;
      if (tries_all && size < request_.count) {
        tries_all = false;
        continue;
      }
      if (const int kept = size > 0 && by_mass_ ? length_within(size) : size; kept > 0) return kept;

      // Whether a shortlist fails depends on timing. The row must still end up on one, with the search's help.
      const bool failed = wanted > 0 && size == 0;
      const search_goal goal = failed ? first_entries(wanted, shortlist_floor) : own_goal();
      const prefix_end found = prefix_for(goal);
      shortlist_floor = failed ? found.last : row_.floor;
      if (failed || !is_settled_by(found.last)) continue;
      row_.known_total = found.total;
      break;
    }
    row_.floor = larger(row_.floor, lowest_);
    return 0;
  }

 private:
  static constexpr key unknown = ~key{0};

  /// A model that is sure of itself has its nucleus among this many entries, so a mass cut tries those first.
  static constexpr int likely_nucleus = 64;

  /// Sets the key of a threshold. Returns whether the entries that it leaves should go on a shortlist, if they fit.
  LLMKIT_DETAIL_INLINE bool settle_threshold() {
    if (!Row::features::may_cut_threshold || !request_.is_threshold() || !request_.admits(row_.best, row_.best))
      return false;
    lowest_ = lowest_admitted(row_, request_);
    const bool has_been_tried = lowest_ == row_.floor && lowest_ != lowest_live_key;
    return !stays_wide_ && !has_been_tried;
  }

  /// Whether the tile maxima alone show that `count` entries reach the key.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool surely_keeps_count() const {
    if (lowest_ <= row_.floor || (request_.count == 1 && row_.sure_key(row_.best_tile) >= lowest_)) return true;
    return tiles_reaching(row_, lowest_) >= request_.count;
  }

  /// The size of a shortlist that may hold all that the cut keeps, or 0.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int shortlist_to_try() const {
    const int size = by_mass_ && goal_.target > unit_mass ? larger(request_.count, likely_nucleus) : request_.count;
    const bool may_suffice = by_mass_ ? goal_.target <= static_cast<mass>(size) * unit_mass : lowest_ == unknown;
    return size <= shortlist_capacity && may_suffice && !stays_wide_ ? size : 0;
  }

  /// The length that a mass cut leaves of the shortlist, or 0 if it keeps more.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int length_within(int size) const {
    const shortlist list(row_.team.warp(), row_.steps, row_.shared(), size);
    const int position = list.crossing_position([&](mass /*of_list*/) { return goal_.target; });
    row_.team.sync();  // every warp has read the list, and one is about to change it
    return position < size ? smaller(size, larger(list.length_at(position, request_), request_.count)) : 0;
  }

  LLMKIT_DETAIL_INLINE static search_goal first_entries(int count, key lowest) {
    return {lowest, weigh_by::count, static_cast<std::uint64_t>(count)};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE search_goal own_goal() const {
    if (by_mass_) return {row_.floor, weigh_by::probability, goal_.target, goal_.spare};
    return first_entries(request_.count, row_.floor);
  }

  /// Whether it is a count that most tiles have a share in, so that their maxima save no loads. Past a twentieth of the
  /// row, counting lists so many entries that histograms are faster again. It reads the bare input,
  /// so kernels whose maps may reorder do without it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool suits_counting(const search_goal& goal) const {
    const int most_by_tiles = larger(row_.tiles() / 2, shortlist_capacity);
    return goal.weight == weigh_by::count && goal.target > static_cast<std::uint64_t>(most_by_tiles) &&
           20 * goal.target <= static_cast<std::uint64_t>(row_.width);
  }

  LLMKIT_DETAIL_INLINE prefix_end prefix_for(const search_goal& goal) {
    if constexpr (!Row::features::may_reorder && Row::is_stored) {
      if (suits_counting(goal)) {
        row_.has_sums = false;
        const row_prefix wanted{score_of(goal.lowest), static_cast<int>(goal.target)};
        return {larger(goal.lowest, out_of_line(row_, [=](const Row& row) { return counted_floor(row, wanted); }))};
      }
    }

    return prefix_search(row_, goal).find();
  }

  /// Takes in the crossing entry of `own_goal`. Returns false if the count has yet to be seen to.
  LLMKIT_DETAIL_INLINE bool is_settled_by(key last) {
    const bool drops_last = by_mass_ && request_.crossing_entry == crossing::drop;
    const bool settled = !by_mass_ || (!drops_last && request_.count == 1);
    lowest_ = smaller(lowest_, drops_last ? last + 1 : last);
    by_mass_ = false;
    return settled;
  }

  Row& row_;
  cut_request request_;
  mass_goal goal_;
  bool by_mass_;  ///< Until the mass is settled.
  bool stays_wide_;
  key lowest_ = unknown;
};

}  // namespace llmkit::detail
