// Finds two rows of a batch that were given one slot.
#pragma once

#include <llmkit/engine/common/sweep.hpp>

namespace llmkit::detail {

/// Each row searches all others, so larger batches are taken on trust.
inline constexpr int max_searched_slots = 1024;

/// Collective. Whether another row of `count` has this row's slot and `is_live`.
template <class Team, class IsLive>
LLMKIT_DETAIL_INLINE bool shares_slot(const Team& team, const slot_map& slots, int row, int count, IsLive is_live) {
  if (Team::warp_size == 1 || !slots.slots.given() || count > max_searched_slots) return false;  // `cpu` has checked
  const int own = slots[row];
  bool has_twin = false;
  sweep<4>(
      team, count, [&](int other) { return slots[other]; },
      [&](int other, int slot) { has_twin = has_twin || (slot == own && other != row && is_live(other)); });
  return team.any(has_twin && own >= 0);
}

}  // namespace llmkit::detail
