// Carries out a cut on a wide row, by raising its floor or by moving to a shortlist.
#pragma once

#include <cstdint>
#include <llmkit/engine/prefix_search.hpp>
#include <llmkit/engine/shortlist.hpp>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// Collective. Whether the tile maxima alone show that `count` entries reach `lowest`.
template <class Row>
LLMKIT_DETAIL_INLINE bool surely_keeps(const Row& row, key lowest, int count) {
  if (lowest <= row.floor || (count == 1 && row.sure_key(row.best_tile) >= lowest)) return true;
  std::uint32_t own = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int tile = row.team.rank(); tile < row.tiles(); tile += Row::team_type::size()) {
    own += row.sure_key(tile) >= lowest ? 1 : 0;
  }
  return row.team.sum(own) >= static_cast<std::uint64_t>(count);
}

/// Collective over each warp. The lowest base score that a threshold admits.
template <class Row>
LLMKIT_DETAIL_INLINE float lowest_admitted(const Row& row, const cut_request& request) {
  // The guess is right if the maps so far are linear, as temperature is.
  const float distance = request.kind == cut_kind::within ? request.value : row.best - request.value;
  const float guess = row.best_base - distance * 8 / (row.best - row.mapped(row.best_base - 8));
  const auto admits = [&](float base) { return request.admits(row.mapped(base), row.best); };
  return lowest_score_where(row.team, row.best_base, guess, admits);
}

/// Collective. The length that a mass cut leaves of a shortlist of the row's first entries, or 0 if it keeps more.
template <class Row>
LLMKIT_DETAIL_INLINE int length_within(const Row& row, int size, const cut_request& request, mass target) {
  const shortlist list(row.team.warp(), row.steps, row.shared(), size);
  const int position = list.crossing_position([&](mass /*of_list*/) { return target; });
  row.team.sync();  // every warp has read the list, and one is about to change it
  return position < size ? smaller(size, larger(list.length_at(position, request), request.count)) : 0;
}

/// Collective. `target` is the `crossing_mass` of a mass cut. Returns the size of the shortlist that the cut made, or 0
/// if the row is still wide.
///
/// A cut keeps the entries from some key up, and its first `count` too. The loop settles the key and then the count,
/// so that the two long algorithms in it are each compiled once.
template <class Row>
LLMKIT_DETAIL_INLINE int cut_wide(Row& row, const cut_request& request, mass target) {
  if (request.kind == cut_kind::all || request.count >= row.width) return 0;
  constexpr key no_entry = ~key{0};
  key lowest = no_entry;
  if (request.is_threshold() && request.admits(row.best, row.best)) {
    lowest = make_key(lowest_admitted(row, request), last_id);
  }

  bool by_mass = request.kind == cut_kind::mass;
  key shortlist_floor = row.floor;
  LLMKIT_DETAIL_NO_UNROLL
  while (lowest == no_entry || !surely_keeps(row, lowest, request.count)) {
    // A model that is sure of itself has its nucleus among the first few entries, so a mass cut tries those first.
    constexpr int likely_nucleus = 64;
    const int first = by_mass && target > unit_mass ? larger(request.count, likely_nucleus) : request.count;
    const bool may_suffice = by_mass ? target <= static_cast<mass>(first) * unit_mass : lowest == no_entry;
    bool shortlist_failed = false;
    if (first <= shortlist_capacity && may_suffice) [[likely]] {
      const int size = make_shortlist(row, first, shortlist_floor);
      shortlist_failed = size == 0;
      if (size > 0 && !by_mass) return size;
      if (const int kept = size > 0 ? length_within(row, size, request, target) : 0; kept > 0) return kept;
    }

    const bool weighs = by_mass && !shortlist_failed;
    const std::uint64_t goal = weighs ? target : static_cast<std::uint64_t>(shortlist_failed ? first : request.count);
    const key last = prefix_search(row, shortlist_failed ? shortlist_floor : row.floor,
                                   weighs ? weigh_by::probability : weigh_by::count, goal)
                         .find();
    if (shortlist_failed) {
      shortlist_floor = last;  // whether it fails depends on timing, so the row must still end up on a shortlist
      continue;
    }
    const bool drops_last = by_mass && request.crossing_entry == crossing::drop;
    lowest = smaller(lowest, drops_last ? last + 1 : last);
    if (!by_mass || (!drops_last && request.count == 1)) break;
    by_mass = false;
    shortlist_floor = row.floor;
  }
  row.floor = larger(row.floor, lowest);
  return 0;
}

}  // namespace llmkit::detail
