// `route`'s part in the wide engine, and its kernel for narrow rows.
#pragma once

#include <cstddef>
#include <llmkit/core/route_outputs.hpp>
#include <llmkit/engine/narrow/listing.hpp>
#include <llmkit/engine/narrow/route.hpp>
#include <llmkit/kernels/blocks_kernel.hpp>

namespace llmkit::detail {

struct route_job {
  rng noise;
  route_outputs out;
  int experts = 0;
  int k = 0;

  LLMKIT_DETAIL_INLINE void write(int token, int column, int id, float weight) const {
    out.ids.write(token, column, id);
    out.weights.write(token, column, weight);
  }

  /// Collective over one warp. Writes all but the routed experts.
  template <class Warp>
  LLMKIT_DETAIL_INLINE void write_rest(const Warp& warp, int token, row_status status) const {
    for_each_index(warp, out.shared.count, [&](int i) { write(token, k + i, experts + i, out.shared.weight); });
    if (warp.thread_rank() == 0) out.status.write(token, status);
  }

  // The wide engine calls the rest.

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }
  LLMKIT_DETAIL_INLINE static void prepare(row_storage& /*shared*/, int /*row*/) {}

  LLMKIT_DETAIL_INLINE void pad(int token, int first = 0, int stride = 1) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int column = first; column < out.ids.width(); column += stride) write(token, column, -1, 0);
    if (first == 0) out.status.write(token, row_status::ok);
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const int token = row.steps.row();
    const bool is_live = list_wide(row, k, [&](int column, int id, float weight) { write(token, column, id, weight); });
    if (row.in_first_warp()) write_rest(row.team.warp(), token, is_live ? status : status | row.dead_status());
  }
};

/// A token for each warp.
template <int Capacity, class Chain, class T>
struct narrow_route_work {
  using storage = narrow_storage<Capacity, features_of<Chain>::may_touch>;

  static constexpr int warps = 4 * sizeof(storage) <= max_block_bytes ? 4 : 2;
  static constexpr int max_threads = 32 * warps;

  batch<T> input;
  route_job job;
  Chain chain;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    const auto warp = team.warp();
    const int in_block = same_in_warp(team.thread_rank() / Team::warp_size);
    const int token = block * (Team::warp_size == 1 ? 1 : warps) + in_block;
    if (token >= input.scores.count) return;
    wait_for_previous_kernel();
    if (token < input.live_rows[0]) {
      route_narrow(
          warp, reinterpret_cast<storage*>(memory)[in_block], chain, job.noise,
          single_row<T>{input.scores.row(token), input.scores.width, token}, job.k,
          [&](int column, int id, float weight) { job.write(token, column, id, weight); },
          [&](row_status status) { job.write_rest(warp, token, status); });
    } else {
      job.pad(token, warp.thread_rank(), warp.size());
    }
  }
};

}  // namespace llmkit::detail
