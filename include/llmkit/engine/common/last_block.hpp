// Several blocks share a row. Each publishes its part, and the last to do so goes on alone, so that none ever waits.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>

namespace llmkit::detail {

/// Collective, after a sync that follows the block's writes. Whether it is the last of `blocks` to arrive; if so, it
/// sees all their writes, and `flag` becomes true if any block's was. `ticket` is zero before and after.
template <class Team>
LLMKIT_DETAIL_INLINE bool is_last_block(const Team& team, std::uint32_t& ticket, int blocks, bool& flag,
                                        std::uint32_t& broadcast) {
  constexpr std::uint32_t flag_unit = 1u << 16;
  if (team.thread_rank() == 0) {
    const std::uint32_t own = flag ? 1 + flag_unit : 1;
    const std::uint32_t all = team.fetch_add_across_teams(ticket, own) + own;
    if (all % flag_unit == static_cast<std::uint32_t>(blocks)) ticket = 0;
    broadcast = all;
  }
  team.sync();
  flag = broadcast >= flag_unit;
  return broadcast % flag_unit == static_cast<std::uint32_t>(blocks);
}

}  // namespace llmkit::detail
