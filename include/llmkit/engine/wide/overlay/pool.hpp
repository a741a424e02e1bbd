// Global memory for overlays, which rows take while they run and by how much they need.
//
// It is a ring that is handed out in the order of one counter. A row waits only until the rows of the lap before have
// given back its part of the ring. Those are running, so none waits for ever.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/engine/common/spans.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

struct overlay_lease {
  std::uint32_t first = 0;
  std::uint32_t units = 0;  ///< 0 if there is no lease.
};

struct overlay_pool {
  // Powers of two, so that the counters may wrap around.
  static constexpr std::uint32_t sectors = 32;
  static constexpr std::uint32_t sector_units = 128;
  static constexpr std::uint32_t ring_units = sectors * sector_units;
  static_assert(sectors + 1 <= pool_counters);

  /// The ring, and room for one more row: a lease that passes the ring's end does not wrap.
  std::byte* memory = nullptr;
  /// For each sector the units that have come back, times `sectors`; and then all that have been leased. They start as
  /// zero, and one kernel may go on where another has ended.
  std::uint32_t* counters = nullptr;
  std::uint32_t unit_bytes = 0;
  std::uint32_t row_bytes = 0;  ///< The most that a row gets. All sectors but one hold it.

  /// For one thread, which waits until the memory is free.
  template <class Team>
  LLMKIT_DETAIL_INLINE byte_span take(const Team& team, std::size_t wanted_bytes, overlay_lease& lease) const {
    const auto bytes = static_cast<std::uint32_t>(smaller<std::size_t>(wanted_bytes, row_bytes));
    if (bytes == 0) return {};
    lease.units = (bytes + unit_bytes - 1) / unit_bytes;
    lease.first = team.fetch_add_across_teams(counters[sectors], lease.units);
    for_each_sector(lease, [&](std::uint32_t& back, std::uint32_t first, std::uint32_t /*units*/) {
      constexpr int poll_cycles = 100;
      const std::uint32_t lap_start = first - first % ring_units;
      while (team.fetch_add_across_teams(back, 0) - lap_start >= ring_units) pause_for(poll_cycles);
    });
    return {memory + std::size_t{lease.first % ring_units} * unit_bytes, bytes};
  }

  /// For one thread, after a sync that follows the team's last use of the memory.
  template <class Team>
  LLMKIT_DETAIL_INLINE void give_back(const Team& team, overlay_lease lease) const {
    for_each_sector(lease, [&](std::uint32_t& back, std::uint32_t /*first*/, std::uint32_t units) {
      team.fetch_add_across_teams(back, units * sectors);
    });
  }

 private:
  /// Calls `visit(counter, first unit, units)` for the lease's part of each sector.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_sector(overlay_lease left, Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    while (left.units > 0) {
      const std::uint32_t units = smaller(left.units, sector_units - left.first % sector_units);
      visit(counters[left.first / sector_units % sectors], left.first, units);
      left = {left.first + units, left.units - units};
    }
  }
};

}  // namespace llmkit::detail
