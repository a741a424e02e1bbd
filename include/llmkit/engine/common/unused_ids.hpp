// Completes a token's list of experts when too few are live.
#pragma once

#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// Fills the positions from `live` on with the lowest unused ids, which all lie below `k`.
template <class Warp, class ForEachId, class Write>
LLMKIT_DETAIL_INLINE void fill_with_unused(const Warp& warp, bool* is_used, int live, int k, ForEachId for_each_id,
                                           Write write) {
  if (live == k) return;
  warp.sync();
  for_each_index(warp, k, [&](int id) { is_used[id] = false; });
  warp.sync();
  for_each_id([&](int id) {
    if (id < k) is_used[id] = true;
  });
  warp.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int id = warp.thread_rank(), next = live; next < k; id += Warp::size()) {
    const bool is_free = id < k && !is_used[id];
    const scan_result counted = warp.exclusive_scan(is_free ? 1 : 0);
    if (is_free && next + counted.before < k) write(next + counted.before, id, 0.0f);
    next += counted.total;
  }
}

}  // namespace llmkit::detail
