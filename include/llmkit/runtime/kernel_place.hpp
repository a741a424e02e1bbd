// A block or a warp of a user's kernel, as a place to run a chain on one row.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/engine/chain/require_device_members.hpp>
#include <llmkit/engine/wide/run_row.hpp>
#include <llmkit/kernels/apply.hpp>
#include <llmkit/kernels/sample.hpp>
#include <llmkit/team/block.hpp>

namespace llmkit {

/// As `sample_outputs` has it for a row.
struct drawn_token {
  int token = dead_token;
  float logprob = NAN;  ///< If it was asked for.
  row_status status = row_status::ok;
};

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

  [[nodiscard]] LLMKIT_DETAIL_INLINE static nothing_more after_draw() { return {}; }
};

struct reporting_apply_job : apply_job {
  team_result results;

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    status = apply_job::finish(row, status);
    if (row.team.thread_rank() == 0) results.write(0, 0, 0, status);
  }
};

struct kernel_runner {
  __device__ static drawn_token refused() { return {dead_token, removed, refused_status}; }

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

#endif

}  // namespace llmkit
