// Keeps the best groups of a narrow row. All of these are collective.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/groups.hpp>
#include <llmkit/engine/narrow/row.hpp>

namespace llmkit::detail {

/// Whether the lanes divide evenly among the groups, and the groups into quads. Published models' do.
LLMKIT_DETAIL_INLINE bool is_regular(group_choice asked, int width) {
  const auto is_up_to = [](int value, int most) {
    return static_cast<unsigned>(value) - 1 < static_cast<unsigned>(most);
  };
  const auto groups = static_cast<unsigned>(asked.groups);
  const bool are_few = is_up_to(asked.groups, 32);
  const bool keeps_some = is_up_to(asked.keep, asked.groups);
  const bool adds_few = is_up_to(asked.best, 2);
  const bool divides = ((groups & (groups - 1)) | (static_cast<unsigned>(width) & (4 * groups - 1))) == 0;
  return are_few & keeps_some & adds_few & divides;
}

/// The groups that beat this lane's. Each `1 << shift` lanes hold one group's score, and share the comparisons.
template <class Warp>
LLMKIT_DETAIL_INLINE int groups_ahead(const Warp& warp, float score, int shift) {
  const int lanes = 1 << shift;
  const int lane_in_group = warp.thread_rank() & (lanes - 1);
  const std::uint32_t of_group = ~0u >> (32 - lanes) << (warp.thread_rank() - lane_in_group);
  int ahead = 0;
  int first = 0;
  LLMKIT_DETAIL_NO_UNROLL
  do {
    const int distance = (first + lane_in_group) << shift;
    const float other = warp.exchange(score, distance & 31);
    const bool is_ahead = entry{other, warp.thread_rank() ^ distance}.is_ahead_of({score, warp.thread_rank()});
    ahead += cuda::std::popcount(warp.lanes_where(is_ahead & (distance < 32)) & of_group);
    first += lanes;
  } while (first << shift < 32);
  return ahead;
}

/// A quad lies in one group, so only each quad's best two scores pass through shared memory.
template <class Row>
LLMKIT_DETAIL_INLINE void cut_regular_groups(Row& row, group_choice asked) {
  const auto& warp = row.warp();
  const int group_bits = highest_bit(static_cast<std::uint32_t>(asked.groups));
  const int shift = 5 - group_bits;
  const int lanes = 1 << shift;
  const int size = row.width() >> (group_bits + 2);  // in quads
  const int lane_in_group = warp.thread_rank() & (lanes - 1);
  score_pair* const of_quad = row.shared().of_quad;
  warp.sync();
  row.for_each_quad([&](const float* scores, int quad) {
    const best_two own = best_two::of(scores[0], scores[1]).with(best_two::of(scores[2], scores[3]));
    of_quad[quad] = {own.first, own.second};
  });
  warp.sync();

  const score_pair* const of_group = of_quad + (warp.thread_rank() >> shift) * size;
  best_two best;
  LLMKIT_DETAIL_UNROLL
  for (int turn = 0; turn < Row::each / quad_width; ++turn) {
    const int quad = lane_in_group + turn * lanes;
    const score_pair pair = Row::is_full || quad < size ? of_group[quad] : score_pair{removed, removed};
    best = turn == 0 ? best_two{pair.first, pair.second} : best.with(best_two{pair.first, pair.second});
  }
  LLMKIT_DETAIL_NO_UNROLL
  for (int distance = 1; distance < lanes; distance *= 2) best = best.with(best.exchanged(warp, distance));

  const std::uint32_t kept = warp.lanes_where(groups_ahead(warp, best.sum(asked.best), shift) < asked.keep);
  const float per_quad = fast_reciprocal(static_cast<float>(size));
  const auto stays = [&](int id) {
    // A lane of the id's group. In a full row, each lane has just read as many quads as it holds.
    const auto quad = static_cast<unsigned>(id) / quad_width;
    const auto lane = Row::is_full ? quad / (Row::each / quad_width)
                                   : static_cast<unsigned>((static_cast<float>(quad) + 0.5f) * per_quad) << shift;
    return (kept >> lane % 32 & 1) != 0;
  };
  if (asked.zero_rejected) [[unlikely]] {
    row.transform([&](float score, int id) { return stays(id) || score == removed ? score : 0; });
  } else {
    row.keep_where([&](float /*score*/, int id) { return stays(id); });
  }
}

template <class Row>
LLMKIT_DETAIL_INLINE void cut_any_groups(Row& row, group_choice asked) {
  const int size = is_within_limits(asked) ? row.width() / asked.groups : 0;
  if (size * asked.groups != row.width()) return row.refuse();
  float* const of_id = row.make_copy();
  const auto reject = [&](int group, bool stays) {
    LLMKIT_DETAIL_NO_UNROLL
    for (int id = group * size; !stays && id < (group + 1) * size; ++id) of_id[id] = removed;
  };
  group_ranking(row.warp(), asked, size)
      .template judge<4>([&](int id) { return of_id[id]; }, row.shared().copy.of_group, reject);
  row.warp().sync();
  const float if_rejected = asked.zero_rejected ? 0 : removed;
  row.transform([&](float score, int id) { return score == removed || of_id[id] != removed ? score : if_rejected; });
}

template <class Row>
LLMKIT_DETAIL_INLINE void cut_groups(Row& row, group_choice asked) {
  if constexpr (!Row::is_serial && !Row::is_list && (Row::is_fast_path || Row::each * 32 <= max_unrolled_width)) {
    if (is_regular(asked, row.width())) [[likely]] {
      return cut_regular_groups(row, asked);
    }
  }
  on_full_path(row, [&] { cut_any_groups(row, asked); });
}

}  // namespace llmkit::detail
