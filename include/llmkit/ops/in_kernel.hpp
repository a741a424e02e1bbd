// Device functions: a block or a warp of your own kernel runs a chain on one row.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/demand.hpp>
#include <llmkit/engine/chain/require_device_members.hpp>
#include <llmkit/engine/wide/run_row.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/ops/apply.hpp>
#include <llmkit/ops/sample.hpp>
#include <llmkit/team/block.hpp>
#include <llmkit/team/cuda_threads.hpp>

namespace llmkit {

struct draw_options {
  bool logprob = false;  ///< Whether to work out the log-probability, which may take longer.
};

/// As `sample_outputs` has it for a row.
struct drawn_token {
  int token = dead_token;
  float logprob = NAN;  ///< If it was asked for.
  row_status status = row_status::ok;
};

/// The workspace that one block or warp needs to run `chain` on a row of at most this width. It is 0 unless the chain
/// has lists, a history or masks, or the width is above 262,144.
template <class Chain>
std::size_t workspace_bytes(const Chain& chain, std::int64_t width) {
  detail::check_shape("workspace_bytes: the row", 1, width);
  const detail::demand wanted = detail::demand_of(chain);
  return detail::global_summary_bytes(static_cast<int>(width), detail::features_of<Chain>::may_read_moments) +
         detail::overlay_size_for(wanted, static_cast<int>(width)).total();
}

#if defined(__CUDACC__)

namespace detail {

template <class Threads>
class kernel_place;

struct team_memory {
  row_storage of_row;
  block_storage of_team;
  drawn_token result;
};

}  // namespace detail

/// The memory in which one block or warp works. Declare it `__shared__`; global memory will do too.
class team_storage {
  template <class Threads>
  friend class detail::kernel_place;

  alignas(detail::team_memory) std::byte bytes_[sizeof(detail::team_memory)];
};

namespace detail {

template <class Threads>
class kernel_place {
 public:
  /// `workspace` is for this team alone, is aligned to 16 bytes, and has `workspace_bytes` or more.
  __device__ explicit kernel_place(team_storage& storage, void* workspace = nullptr, std::size_t workspace_size = 0)
      : memory_(reinterpret_cast<team_memory*>(storage.bytes_)), workspace_(arena_span(workspace, workspace_size)) {}

 private:
  friend struct kernel_runner;

  team_memory* memory_;
  byte_span workspace_;
};

/// One thread writes it, for all to read.
struct team_result {
  drawn_token* result = nullptr;
  bool with_logprob = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_logprob() const { return with_logprob; }

  LLMKIT_DETAIL_INLINE void write(int /*row*/, int token, float logprob, row_status status) const {
    *result = {token, with_logprob ? logprob : NAN, status};
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE static void score(const Row& /*row*/, const draw_outcome& /*drawn*/) {}
};

template <class Out>
struct reporting_apply_job : apply_job<Out> {
  team_result results;

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    status = apply_job<Out>::finish(row, status);
    if (row.team.thread_rank() == 0) results.write(0, 0, 0, status);
  }
};

struct kernel_runner {
  __device__ static drawn_token refused() { return {dead_token, removed, row_status::dead | row_status::refused}; }

  /// Collective. `make_job(where the result goes)` gives the operation's part.
  template <class Threads, class Chain, class T, class MakeJob>
  __device__ __forceinline__ static drawn_token run(const kernel_place<Threads>& on, const Chain& chain,
                                                    const single_row<T>& row, MakeJob make_job) {
    static_assert(score_type<T>, "scores are float, __half or __nv_bfloat16");
    require_device_members(chain);
    if (!Threads::has_whole_warps() || row.width < 1 || row.width > max_width || row.index < 0) return refused();
    const auto for_summaries =
        static_cast<std::uint32_t>(global_summary_bytes(row.width, features_of<Chain>::may_read_moments));
    if (on.workspace_.size < for_summaries) return refused();
    const row_share whole{
        .summaries = reinterpret_cast<float*>(on.workspace_.data),
        .memory = {.in_shared = {on.workspace_.data + for_summaries, on.workspace_.size - for_summaries},
                   .in_global = {}}};

    team_memory& memory = *on.memory_;
    const block_team<Threads> team(memory.of_team);
    team.sync();  // the caller may just have written the row
    run_scores(team, memory.of_row, chain, row.scores, row.width, make_job(&memory.result), row.index, whole);
    team.sync();
    const drawn_token result = memory.result;
    team.sync();  // the caller may put the storage to another use at once
    return result;
  }
};

}  // namespace detail

/// All threads of the calling block, whose number is a multiple of 32.
using this_block = detail::kernel_place<detail::users_block_threads>;

/// All 32 threads of the calling warp.
using this_warp = detail::kernel_place<detail::users_warp_threads>;

/// Collective: every thread of `on` calls it with the same arguments, and gets what `sample` on a `gpu` gives the row.
template <class Threads, class Chain, class T>
__device__ __forceinline__ drawn_token sample(const detail::kernel_place<Threads>& on, const Chain& chain,
                                              const single_row<T>& logits, const rng& noise,
                                              draw_options options = {}) {
  if (!noise.step.given()) return detail::kernel_runner::refused();
  return detail::kernel_runner::run(on, chain, logits, [&](drawn_token* result) {
    return detail::sample_job<detail::team_result>{noise, {result, options.logprob}};
  });
}

/// Collective. Writes what `apply` on a `gpu` does to `out`, which has the row's width and may be the row itself.
template <class Threads, class Chain, class T, detail::score_type Out>
__device__ __forceinline__ row_status apply(const detail::kernel_place<Threads>& on, const Chain& chain,
                                            const single_row<T>& in, const rng& noise, Out* out) {
  const auto make_job = [&](drawn_token* result) {
    return detail::reporting_apply_job<Out>{{noise, {.first = out, .stride = 0, .count = 1, .width = in.width}},
                                            {result}};
  };
  return detail::kernel_runner::run(on, chain, in, make_job).status;
}

/// Collective. Applies a chain that needs no noise.
template <class Threads, class Chain, class T, detail::score_type Out>
__device__ __forceinline__ row_status apply(const detail::kernel_place<Threads>& on, const Chain& chain,
                                            const single_row<T>& in, Out* out) {
  return llmkit::apply(on, chain, in, rng{}, out);
}

#endif

}  // namespace llmkit
