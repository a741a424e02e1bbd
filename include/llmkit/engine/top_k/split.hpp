// Shares the first pass of a `count_search` among several teams. The last to finish goes on alone, so none ever waits.
//
// All draw the same sample, and so try the same range. Each writes its bitmap to scratch, and appends its list there.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/count_search.hpp>
#include <llmkit/engine/common/last_block.hpp>
#include <llmkit/engine/top_k/tuning.hpp>

namespace llmkit::detail {

/// Zero before and after.
struct split_tickets {
  std::uint32_t arrivals;
  std::uint32_t above;
  std::uint32_t inside;
  std::uint32_t has_overflowed;
};

static_assert(sizeof(split_tickets) == tickets_per_split_row * sizeof(std::uint32_t));

/// One of `count` parts of a row. It has the members of `whole_row`, which it is if `count` is 1.
struct row_part {
  int index = 0;
  int count = 1;
  int tiles = 0;
  int room = 0;
  std::uint32_t* bitmap = nullptr;
  std::uint32_t* own_bitmap = nullptr;  ///< Where the last team wants it.
  listed_entry* entries = nullptr;
  int capacity = 0;  ///< Of `entries`.
  split_tickets* tickets = nullptr;
  count_storage* shared = nullptr;

  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_span span() const {
    const float each = rough_quotient(static_cast<float>(tiles) + 0.25f, static_cast<float>(count));
    const auto start_of = [&](int part) {
      return part == count ? tiles : static_cast<int>(static_cast<float>(part) * each);
    };
    return {start_of(index), start_of(index + 1)};
  }

  /// Collective.
  template <class Team>
  LLMKIT_DETAIL_INLINE merge_outcome merge_partials(const Team& team, pass_result& result) const {
    if (count == 1) return merge_outcome::whole_row_known;
    append(team, result);
    team.sync();
    if (!is_last_block(team, tickets->arrivals, count, result.saw_nan, shared->broadcast[0]))
      return merge_outcome::not_last_block;

    const split_tickets all = *tickets;
    if (own_bitmap != bitmap) {
      const auto* from = reinterpret_cast<const tile_bits*>(bitmap);
      auto* to = reinterpret_cast<tile_bits*>(own_bitmap);
      sweep<2>(team, tiles, [&](int tile) { return from[tile]; }, [&](int tile, auto bits) { to[tile] = bits; });
    }
    team.sync();
    if (team.thread_rank() == 0) *tickets = {};
    const auto inside = static_cast<int>(all.inside);
    result = {static_cast<int>(all.above), inside, entries, inside, result.saw_nan};
    return inside > capacity || all.has_overflowed != 0 ? merge_outcome::lost_entries : merge_outcome::whole_row_known;
  }

 private:
  template <class Team>
  LLMKIT_DETAIL_INLINE void append(const Team& team, const pass_result& own) const {
    if (team.thread_rank() == 0) {
      if (own.listed < own.inside) team.set_bits(tickets->has_overflowed, 1);

      team.fetch_add(tickets->above, static_cast<std::uint32_t>(own.above));
      shared->broadcast[1] = team.fetch_add(tickets->inside, static_cast<std::uint32_t>(own.inside));
    }
    team.sync();
    const auto first = static_cast<int>(shared->broadcast[1]);
    for_each_index(team, smaller(own.listed, capacity - first), [&](int i) { entries[first + i] = own.entries[i]; });
  }
};

}  // namespace llmkit::detail
