// `route`'s part in the wide engine, and its kernel for narrow rows.
#pragma once

#include <cstddef>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/core/route_outputs.hpp>
#include <llmkit/engine/narrow/route.hpp>
#include <llmkit/kernels/sample.hpp>

namespace llmkit::detail {

/// Collective. Walks the chain on a wide row, and lists its experts as `list_narrow` does. The first warp learns
/// whether any was live.
template <class Row, class Write>
LLMKIT_DETAIL_INLINE bool list_wide(Row& row, int k, Write write) {
  static_assert(max_top <= candidate_capacity);
  const walk_end end = walk(row, walk_goal{.rules = row.steps.rules(), .most_entries = k});

  const bool is_wide = end.listed == 0;
  const int count = smaller(is_wide && row.best != removed ? row.gather(row.floor) : end.list_size, k);
  row.team.sync();
  if (!row.in_first_warp()) return false;

  const auto warp = row.team.warp();
  row_storage& s = row.shared();
  key* keys = is_wide ? s.search().candidates : s.list().keys;
  float* weights = s.walk().route.weights;
  const bool has_chosen = Row::features::may_choose && row.steps.with_role(warp, row.base_maps, step::ends_choice) != 0;
  int live = 0;
  warp.sync();
  for_each_index(warp, count, [&](int i) {
    const int id = id_of(keys[i]);
    weights[i] = is_wide ? row.mapped(score_of(keys[i])) : score_of(keys[i]);
    const float order = has_chosen ? row.base_of(id).aside : weights[i];
    keys[i] = make_key(weights[i] != removed ? order : removed, id);
    live += weights[i] != removed ? 1 : 0;
  });
  live = warp.total(live);
  warp.sync();
  for_each_prefix(
      warp, count, [&](int i) { return keys[i]; }, count_each{},
      [&](int i, int rank) {
        if (rank < live) write(rank, id_of(keys[i]), weights[i]);
      });
  const auto for_each_id = [&](auto visit) {
    for_each_index(warp, count, [&](int i) {
      if (weights[i] != removed) visit(id_of(keys[i]));
    });
  };
  fill_with_unused(warp, s.walk().route.is_used, live, k, for_each_id, write);
  return live > 0;
}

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

  static constexpr int warps =
      4 * sizeof(storage) <= max_block_bytes ? 4 : (2 * sizeof(storage) <= max_block_bytes ? 2 : 1);
  static constexpr int max_threads = 32 * warps;
  /// The rare paths of a chain that is chosen at run time would take the registers of half the warps.
  static constexpr int least_blocks = is_straight<Chain> || Capacity > 512 ? 0 : (Capacity > 256 ? 6 : 9);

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
    if (token < same_in_warp(input.live_rows[0])) [[likely]] {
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
