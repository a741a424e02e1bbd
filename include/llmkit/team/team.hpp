// A team is the group of threads that works on a row: a CPU thread, a warp or a block. cluster.hpp joins blocks.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// Every thread of a team makes the same collective calls in the same order. serial.hpp says what each one does.
template <class Team>
concept thread_team = requires(const Team& team, std::uint32_t& word, std::uint64_t wide, int count, bool flag) {
  requires Team::warp_size % Team::tile_lanes == 0;
  { Team::input } -> std::convertible_to<address_space>;
  { Team::size() } -> std::same_as<int>;
  { team.thread_rank() } -> std::same_as<int>;
  team.warp();
  team.sync();

  { team.any(flag) } -> std::same_as<bool>;
  { team.max(wide) } -> std::same_as<key>;
  { team.max_word(word) } -> std::same_as<std::uint32_t>;
  { team.sum(wide) } -> std::same_as<std::uint64_t>;
  { team.total(count) } -> std::same_as<int>;
  { team.exclusive_sum(wide) } -> std::same_as<std::uint64_t>;
  { team.exclusive_scan(count) } -> std::same_as<scan_result>;

  team.fetch_add(word, word);
  team.fetch_max(word, word);
  team.set_bits(word, word);
  team.fetch_add_across_teams(word, word);
};

}  // namespace llmkit::detail
