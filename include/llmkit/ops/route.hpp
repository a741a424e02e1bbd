// Chooses each token's experts, and their weights.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cuda/std/mdspan>
#include <llmkit/core/output_table.hpp>
#include <llmkit/core/overlap.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/block_work.hpp>
#include <llmkit/engine/listing.hpp>
#include <llmkit/engine/narrow_walk.hpp>
#include <llmkit/ops/executor.hpp>
#include <llmkit/stages/dynamic_chain.hpp>

namespace llmkit {

/// Experts that every token takes. They have the ids just after the routed ones, and the last columns of the outputs.
struct shared_experts {
  int count = 0;
  float weight = 1;
};

struct route_outputs {
  /// `rows(pointer, tokens, k + shared.count)`, 32 or 64 bits wide. A padding token gets -1 throughout.
  detail::output_table<detail::id_output> ids = {};
  /// Of the same shape; it may be left out. A padding token gets 0 throughout.
  detail::output_table<detail::output_array<float>> weights = {};
  /// For each token; it may be left out.
  detail::output_array<row_status> status = {};
  shared_experts shared = {};
};

namespace detail {

/// Collective over one warp. Calls `write(column, id, weight)` for each expert, and then `end(status)`.
template <class Warp, class Storage, class Chain, class T, class Write, class End>
LLMKIT_DETAIL_INLINE void route_narrow(const Warp& warp, Storage& shared, const Chain& chain, const rng& noise,
                                       const single_row<T>& logits, int k, Write write, End end) {
  if constexpr (Warp::warp_size > 1) {
    const auto try_hasty = [&]<bool IsFull>(std::bool_constant<IsFull> /*is_full*/) {
      narrow_row<narrow_context<Warp, Storage, true, IsFull>> row({warp, shared, logits.width, logits.index},
                                                                  logits.scores);
      bool is_done = false;
      walk_narrow(row, chain, noise, k, [&]<class Left>(Left& left, row_status status) {
        if constexpr (Left::is_list) is_done = list_if_ready(left, k, write);
        if (is_done) end(status);
      });
      return is_done;
    };
    if constexpr (is_straight<Chain>) {
      if (logits.width == Storage::capacity ? try_hasty(std::true_type{}) : try_hasty(std::false_type{})) return;
    } else {
      if (try_hasty(std::false_type{})) return;
    }
    warp.sync();
  }
  narrow_row<narrow_context<Warp, Storage, false>> row({warp, shared, logits.width, logits.index}, logits.scores);
  walk_narrow(row, chain, noise, k, [&](auto& left, row_status status) {
    if (!list_narrow(left, k, write)) status = status | row_status::dead;
    end(left.is_refused ? status | row_status::refused : status);
  });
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
    if (warp.rank() == 0) out.status.write(token, status);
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
  using storage = narrow_storage<Capacity, kinds_for<Chain>::may_touch>;

  static constexpr int warps = 4 * sizeof(storage) <= max_block_bytes ? 4 : 2;
  static constexpr int max_threads = 32 * warps;

  batch<T> input;
  route_job job;
  Chain chain;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    const auto warp = team.warp();
    const int in_block = same_in_warp(team.rank() / Team::warp_size);
    const auto token =
        static_cast<unsigned>(block) * (Team::warp_size == 1 ? 1 : warps) + static_cast<unsigned>(in_block);
    if (token >= static_cast<unsigned>(input.scores.count)) return;
    wait_for_previous_kernel();
    let_next_kernel_start();
    const auto index = static_cast<int>(token);
    if (index < input.live_rows[0]) {
      route_narrow(
          warp, reinterpret_cast<storage*>(memory)[in_block], chain, job.noise,
          single_row<T>{input.scores.row(index), input.scores.width, index}, job.k,
          [&](int column, int id, float weight) { job.write(index, column, id, weight); },
          [&](row_status status) { job.write_rest(warp, index, status); });
    } else {
      job.pad(index, warp.rank(), warp.size());
    }
  }
};

/// Runs the narrow engine with the least of the capacities from `Least` to `Most` that holds the rows.
template <int Least, int Most, class On, class Chain, class T>
void run_narrow_route(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
  if constexpr (Least < Most) {
    if (input.scores.width > Least) return run_narrow_route<2 * Least, Most>(on, chain, input, job);
  }
  using work = narrow_route_work<Least, Chain, T>;
  constexpr int warps = executor<On>::warp_size == 1 ? 1 : work::warps;
  const int blocks = input.scores.count / warps + (input.scores.count % warps > 0 ? 1 : 0);
  executor<On>::run(on, block_grid{blocks, warps, warps * sizeof(typename work::storage)}, work{input, job, chain});
}

/// `KnownWidth` is that of the view's type, or 0. It spares the compiler all kernels but one.
template <std::size_t KnownWidth, class On, class Chain, class T>
void run_route(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
  constexpr bool is_narrow = KnownWidth > 0 && KnownWidth <= max_narrow_width;
  constexpr int most = is_narrow ? narrow_capacity_for(KnownWidth) : max_narrow_width;
  constexpr int least = is_narrow || executor<On>::warp_size == 1 ? most : narrow_capacity_for(1);
  [[maybe_unused]] const bool fits = input.scores.width <= max_narrow_width;
  [[maybe_unused]] const auto run_narrow = [&](const auto& alike) {
    run_narrow_route<least, most>(on, alike, input, job);
  };
  if constexpr (KnownWidth <= max_narrow_width && std::same_as<Chain, dynamic_chain>) {
    if (fits && link_traits<Chain>::template use_as<routing_stages>(chain, run_narrow)) return;
  } else if constexpr (KnownWidth <= max_narrow_width && runs_narrow<Chain>) {
    if (fits) return run_narrow(chain);
  }
  if constexpr (!(is_narrow && runs_narrow<Chain>)) executor<On>::run(on, llmkit::chain(chain), input, job);
}

template <class View>
inline constexpr std::size_t known_width =
    View::static_extent(1) == cuda::std::dynamic_extent ? 0 : View::static_extent(1);

template <class View>
inline constexpr std::size_t known_width<padded_view<View>> = known_width<View>;

/// Refuses a `k`, the outputs' or a `top_k`'s, above the experts that the groups leave; and two that disagree.
template <class Chain>
void check_k(const Chain& chain, int experts, int k, int shared_count) {
  int left = experts;
  int last_top_k = k;
  group_choice limiting;
  const auto require_room = [&](const char* name, int count) {
    if (count <= left) return;
    if (left == experts) refuse(name, " is ", count, ", but there are only ", experts, " experts");
    refuse(name, " is ", count, ", but ", limiting.keep, " of ", limiting.groups, " groups leave only ", left,
           " of the ", experts, " experts");
  };
  link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
    if constexpr (std::same_as<Stage, top_groups_stage>) {
      const int kept = experts / stage.choice.groups * stage.choice.keep;
      if (stage.choice.zero_rejected || kept >= left) return;
      left = kept;
      limiting = stage.choice;
    } else if constexpr (std::same_as<Stage, top_k_stage>) {
      if (!stage.k.is_number() || stage.k[0] <= 0) return;
      last_top_k = stage.k[0];
      require_room("top_k: k", last_top_k);
    }
  });
  require_room("route: k, which the width of ids gives,", k);
  if (last_top_k != k) {
    refuse("ids has width ", k + shared_count, "; with top_k(", last_top_k, ") and ", shared_count,
           " shared experts it must have ", last_top_k + shared_count);
  }
}

/// Returns `k`.
inline int check_route_outputs(const call_checker& call, const route_outputs& out) {
  if (!out.ids.given()) refuse("route has no ids to write");
  if (out.shared.count < 0 || out.shared.count > max_top) {
    refuse("shared.count is ", out.shared.count, "; it must be 0 to ", max_top);
  }
  if (!std::isfinite(out.shared.weight)) refuse("shared.weight is ", out.shared.weight, "; it must be finite");
  const int k = out.ids.width() - out.shared.count;
  if (k < 1 || k > max_top) {
    refuse("ids has width ", out.ids.width(), "; with ", out.shared.count, " shared experts it must be ",
           out.shared.count + 1, " to ", out.shared.count + max_top);
  }
  if (out.weights.given() && out.weights.width() != out.ids.width()) {
    refuse("weights has width ", out.weights.width(), "; it must have ", out.ids.width(), ", as ids has");
  }
  call.require_rows("ids", out.ids);
  if (out.weights.given()) call.require_rows("weights", out.weights);
  if (out.status.given()) call.require_rows("status", out.status);
  return k;
}

}  // namespace detail

/// Runs `chain` on each row of `logits`, and lists the experts that it leaves, with their scores as weights.
///
/// They come in the order of the last `choose_by`, or else in rank order. The width of `ids` gives `k`, and the last
/// `top_k` that is a plain number must agree. If more than `k` are left, those with the best scores stay; if fewer, the
/// lowest unused ids follow with weight 0. So a token's ids are always distinct and in range.
template <detail::place On, class Chain, detail::batch_view Logits>
void route(On&& on, const Chain& chain, const Logits& logits, const rng& noise, const route_outputs& out) {
  const auto input = detail::as_batch("logits", logits);
  const detail::call_checker call = detail::check_call(on, chain, "logits", input, noise);
  const int k = detail::check_route_outputs(call, out);
  detail::check_k(chain, input.scores.width, k, out.shared.count);
  const int count = input.scores.count;
  detail::require_apart({detail::footprint_of("logits", input.scores), out.ids.checked_footprint("ids", count),
                         out.weights.checked_footprint("weights", count),
                         detail::footprint_of("status", out.status, count)});
  detail::run_route<detail::known_width<Logits>>(on, chain, input, {noise, out, input.scores.width, k});
}

/// The same with `rng{}`.
template <detail::place On, class Chain, detail::batch_view Logits>
void route(On&& on, const Chain& chain, const Logits& logits, const route_outputs& out) {
  llmkit::route(on, chain, logits, rng{}, out);
}

}  // namespace llmkit
