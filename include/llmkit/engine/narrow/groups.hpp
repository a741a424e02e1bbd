// Keeps the best groups of a narrow row. All of these are collective.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/groups.hpp>
#include <llmkit/engine/narrow/row.hpp>

namespace llmkit::detail {

/// Scores that one instruction moves.
struct [[gnu::may_alias]] alignas(16) score_quad {
  float scores[4];
};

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

template <class Row>
LLMKIT_DETAIL_INLINE void cut_regular_groups(Row& row, group_choice asked) {
  constexpr int turns = larger(Row::each / 4, 1);
  const auto& warp = row.warp();
  const int group_bits = highest_bit(static_cast<std::uint32_t>(asked.groups));
  const int shift = 5 - group_bits;
  const int lanes = 1 << shift;
  const int size = row.width() >> (group_bits + 2);  // in quads
  const int lane_in_group = warp.thread_rank() & (lanes - 1);
  float* const of_id = row.make_copy();
  score_quad* const quads = reinterpret_cast<score_quad*>(of_id) + (warp.thread_rank() >> shift) * size + lane_in_group;
  const auto for_each_quad = [&](auto visit) {
    LLMKIT_DETAIL_UNROLL
    for (int turn = 0; turn < turns; ++turn) {
      const int offset = turn * lanes;
      visit(turn == 0, offset, lane_in_group + offset < size);
    }
  };

  best_two best;
  for_each_quad([&](bool is_first, int offset, bool exists) {
    const score_quad quad = exists ? quads[offset] : score_quad{{removed, removed, removed, removed}};
    const best_two of_quad =
        best_two::of(quad.scores[0], quad.scores[1]).with(best_two::of(quad.scores[2], quad.scores[3]));
    best = is_first ? of_quad : best.with(of_quad);
  });
  LLMKIT_DETAIL_NO_UNROLL
  for (int distance = 1; distance < lanes; distance *= 2) best = best.with(best.exchanged(warp, distance));

  const bool is_rejected = groups_ahead(warp, best.sum(asked.best), shift) >= asked.keep;
  for_each_quad([&](bool /*is_first*/, int offset, bool exists) {
    if (exists & is_rejected) quads[offset] = {{removed, removed, removed, removed}};
  });
  warp.sync();
  if (asked.zero_rejected) {
    row.transform([&](float score, int id) { return of_id[id] == score ? score : 0; });
  } else {
    row.transform([&](float /*score*/, int id) { return of_id[id]; });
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
  if constexpr (!Row::is_serial && !Row::is_list) {
    if (is_regular(asked, row.width())) [[likely]] {
      return cut_regular_groups(row, asked);
    }
  }
  on_full_path(row, [&] { cut_any_groups(row, asked); });
}

}  // namespace llmkit::detail
