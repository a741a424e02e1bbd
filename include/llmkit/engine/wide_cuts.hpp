// Carries out a cut on a wide row, by raising its floor or by moving to a shortlist.
#pragma once

#include <cstdint>
#include <llmkit/engine/prefix_search.hpp>
#include <llmkit/engine/shortlist.hpp>
#include <llmkit/engine/wide_row.hpp>

namespace llmkit::detail {

/// Collective. Raises the floor to `lowest`, but not past the `min_keep`-th entry.
template <class Row>
LLMKIT_DETAIL_INLINE void raise_floor(Row& row, key lowest, int min_keep) {
  if (lowest <= row.floor) return;
  bool surely_enough = min_keep == 1 && row.sure_key(row.best_tile) >= lowest;
  if (!surely_enough && min_keep <= row.tiles()) {
    std::uint32_t own = 0;
    for (int tile = row.team.rank(); tile < row.tiles(); tile += Row::team_type::size) {
      own += row.sure_key(tile) >= lowest ? 1 : 0;
    }
    surely_enough = row.team.sum(own) >= static_cast<std::uint64_t>(min_keep);
  }
  if (!surely_enough)
    lowest = smaller(lowest, crossing_key(row, weigh_by::count, static_cast<std::uint64_t>(min_keep)));
  row.floor = larger(row.floor, lowest);
}

/// Collective. `target` is the `crossing_mass` of a mass cut. Returns the size of the shortlist that the cut made, or 0
/// if the row is still wide.
template <class Row>
LLMKIT_DETAIL_INLINE int cut_wide(Row& row, cut_request request, mass target) {
  if (request.kind == cut_kind::all || request.count >= row.width) return 0;
  const bool by_mass = request.kind == cut_kind::mass;

  if (request.kind == cut_kind::at_least || request.kind == cut_kind::within) {
    const float best = row.best();
    if (request.admits(best, best)) {
      const auto admits = [&](float base) { return request.admits(row.mapped(base), best); };
      raise_floor(row, make_key(lowest_score_where(row.team, row.best_base, admits), last_id), request.count);
      return 0;
    }
  }

  // A model that is sure of itself has its nucleus among the first few entries, so a mass cut tries those first.
  constexpr int likely_nucleus = 64;
  const int tried = by_mass && target > unit_mass ? larger(request.count, likely_nucleus) : request.count;
  if (tried <= shortlist_capacity && (!by_mass || target <= static_cast<mass>(tried) * unit_mass)) {
    const int size = make_shortlist(row, tried);
    if (!by_mass) return size;
    const shortlist first(row.team.warp(), row.steps, row.shared(), size);
    const int position = first.crossing_position(target);
    row.team.sync();  // every warp has read the list, and one is about to change it
    if (position < size) return smaller(size, larger(first.length_at(position, request), request.count));
  }

  const key last = by_mass ? crossing_key(row, weigh_by::probability, target)
                           : crossing_key(row, weigh_by::count, static_cast<std::uint64_t>(request.count));
  if (!by_mass || (request.crossing_entry == crossing::keep && request.count == 1)) {
    row.floor = larger(row.floor, last);
  } else {
    raise_floor(row, request.crossing_entry == crossing::keep ? last : last + 1, request.count);
  }
  return 0;
}

}  // namespace llmkit::detail
