// Ends the first pass: one of the teams that read a row takes over the summaries of all their parts.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/last_block.hpp>
#include <llmkit/engine/wide/pass/summarise.hpp>
#include <llmkit/engine/wide/row.hpp>

namespace llmkit::detail {

/// One team's part in the first pass.
struct pass_part {
  tile_span span;
  tile_summaries written;
  std::uint32_t* ticket = nullptr;
  int blocks = 1;
  int tiles_each = 0;
};

/// Collective over the cluster. `end_first_pass` for its blocks: the first reads the others' maxima where they lie.
template <class Row>
LLMKIT_DETAIL_INLINE bool merge_in_cluster(Row& row, const pass_part& part, bool& saw_nan) {
  const auto cluster = row.cluster();
  const bool are_shared = !needs_global_summaries(row.width);
  if (saw_nan) row.team.set_bits(row.shared().part.saw_nan, 1);
  const bool has_global_writes = !are_shared || row.fresh != summary::maxima;
  has_global_writes ? cluster.sync_global() : cluster.sync();
  if (!cluster.is_first()) {
    cluster.arrive();
    cluster.wait();
    return false;
  }
  const std::uint32_t of_block = cluster.across_blocks(row.shared().part.saw_nan);
  const float per_tile = rough_quotient(1, static_cast<float>(part.tiles_each));
  adopt_summaries(row, part.written.sums, are_shared, [&](int tile) {
    const auto owner = static_cast<int>((static_cast<float>(tile) + 0.5f) * per_tile);
    return are_shared ? cluster.of_block(row.shared().pass.maxima[tile], owner) : part.written.maxima[tile];
  });
  saw_nan = row.team.warp().any(of_block != 0);
  cluster.arrive();
  return true;
}

/// Collective. Returns false if another team finishes the row. Otherwise the row has all its summaries, and `saw_nan`
/// speaks for all threads of all teams.
template <class Row>
LLMKIT_DETAIL_INLINE bool end_first_pass(Row& row, const pass_part& part, bool& saw_nan) {
  if constexpr (Row::team_type::has_clusters) {
    if (row.blocks > 1) return merge_in_cluster(row, part, saw_nan);
  }
  saw_nan = row.team.any(saw_nan);
  if (part.blocks > 1 && !is_last_block(row.team, *part.ticket, part.blocks, saw_nan, row.shared().arrivals))
    return false;
  adopt_summaries(row, part.written);
  return true;
}

}  // namespace llmkit::detail
