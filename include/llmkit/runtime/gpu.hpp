// Runs operations on a CUDA stream.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/expert_grouping.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/kernels/grouping_layout.hpp>
#include <llmkit/runtime/cuda_calls.hpp>
#include <llmkit/runtime/device_scratch.hpp>
#include <llmkit/runtime/executor.hpp>
#include <llmkit/runtime/launch.hpp>

namespace llmkit {

/// The scratch memory that a `gpu` needs to run `chain` on any batch of at most this many rows and this width.
template <class Chain>
std::size_t scratch_bytes(const Chain& chain, std::int64_t rows, std::int64_t width) {
  detail::check_shape("scratch_bytes: the batch", rows, width);
  const detail::demand wanted = detail::demand_of(chain);
  const auto count = static_cast<int>(rows);
  const auto entries = static_cast<int>(width);
  const std::size_t with_notes =
      detail::gpu_scratch_bytes(wanted, count, entries) + static_cast<std::size_t>(count) * detail::row_note_bytes;
  return detail::ticket_bytes + std::max(with_notes, detail::select_scratch_bytes(wanted, count, entries, true));
}

/// The scratch for `verify_by_rejection` with a `drafter` that has `draft_chain`. `width` is the larger of the two
/// models'.
template <class Chain, class DraftChain>
std::size_t scratch_bytes(const Chain& chain, std::int64_t rows, std::int64_t width, const DraftChain& draft_chain) {
  return std::max(llmkit::scratch_bytes(chain, rows, width), llmkit::scratch_bytes(draft_chain, rows, width)) +
         detail::draft_score_bytes(static_cast<int>(rows), static_cast<int>(width));
}

/// The scratch for `group_by_expert`, on at most this many tokens with `k` experts each.
inline std::size_t scratch_bytes(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
  const std::size_t bytes =
      detail::most_grouping_bytes(detail::count_slots(grouping, tokens, k), grouping.experts, true);
  return bytes == 0 ? 0 : detail::ticket_bytes + bytes;
}

/// Says that the data lives on the current device, and holds a stream and the scratch memory for work on it.
///
/// Operations are asynchronous. Two that share a `gpu` must not run at the same time, so use one for each stream, and
/// keep it for as long as a graph that was captured with it.
class gpu {
 public:
  gpu() : gpu(nullptr) {}

  /// Allocates scratch as calls need it.
  explicit gpu(cudaStream_t stream)
      : stream_(stream),
        device_(detail::current_device()),
        multiprocessors_(detail::device_attribute(cudaDevAttrMultiProcessorCount, device_)),
        shared_memory_{detail::device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, device_),
                       detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device_)} {
    detail::require_stream_of(device_, stream);
  }

  /// Works in the caller's device memory, of `scratch_bytes` or more. It may hold anything before each call.
  template <detail::array_like Memory>
    requires detail::sized_array<std::remove_reference_t<Memory>>
  gpu(cudaStream_t stream, Memory&& scratch) : gpu(stream) {
    const auto array = detail::as_array(scratch);
    scratch_ = {array.data, static_cast<std::size_t>(array.size) * sizeof(*array.data)};
  }

  /// After this, no call within these sizes allocates or synchronises, so all can be captured in a graph.
  /// It takes the arguments of `scratch_bytes`.
  template <class Chain, class... DraftChain>
  void reserve(const Chain& chain, std::int64_t rows, std::int64_t width, const DraftChain&... draft_chain) {
    detail::check_shape("reserve: the batch", rows, width);
    require_own_device();
    scratch_.at_least(llmkit::scratch_bytes(chain, rows, width, draft_chain...), stream_);
  }

  /// Reserves for `group_by_expert`.
  void reserve(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
    require_own_device();
    scratch_.at_least(llmkit::scratch_bytes(grouping, tokens, k), stream_);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

 private:
  friend struct detail::executor<gpu>;

  void require_own_device() const { detail::require_current(device_, "this gpu"); }

  cudaStream_t stream_;
  int device_;
  int multiprocessors_;
  detail::shared_memory_limits shared_memory_;
  detail::launch_shape forced_{0, 0};
  detail::device_scratch scratch_;
};

template <>
struct detail::executor<gpu> {
  static constexpr int warp_size = 32;

  static place_facts facts(const gpu& on) {
    on.require_own_device();
    return {.why_unreachable = why_unreachable,
            .lent_scratch = on.scratch_.lent(),
            .is_capturing = [](void* stream) { return detail::is_capturing(static_cast<cudaStream_t>(stream)); },
            .stream = on.stream_};
  }

  /// For tests and tuning. A 0 leaves that part of the shape to the library; splits apply only where `may_split`.
  static void force_shape(gpu& on, launch_shape shape) { on.forced_ = shape; }

  template <class Chain, class T, class Job>
  static void run(gpu& on, const Chain& chain, const batch<T>& input, const Job& job) {
    if (input.scores.count == 0) return;
    const grid_layout grid = lay_out(on, demand_of(chain), input.scores.count, input.scores.width, sizeof(T));
    with_fewest_types(chain,
                      [&](const auto& alike) { detail::launch(on.device_, on.stream_, grid, alike, input, job); });
  }

  template <class Work>
  static void run(gpu& on, const block_grid& grid, const Work& work) {
    if (grid.blocks > 0) detail::launch(on.device_, on.stream_, grid, work);
  }

  static std::uint32_t* scratch(gpu& on, std::size_t bytes) {
    if (bytes == 0) return nullptr;
    return static_cast<std::uint32_t*>(on.scratch_.at_least(ticket_bytes + bytes, on.stream_)) + max_split_rows;
  }

  static int multiprocessors(const gpu& on) { return on.multiprocessors_; }
  static launch_shape forced_shape(const gpu& on) { return on.forced_; }

  static std::uint32_t* tickets(gpu& on) { return on.scratch_.tickets(on.stream_); }

 private:
  static grid_layout lay_out(gpu& on, const demand& wanted, int rows, int width, int element_bytes) {
    const overlay_size of_row = overlay_size_for(wanted, width);
    launch_shape shape = choose_shape(rows, width, element_bytes, on.multiprocessors_, wanted);
    if (on.forced_.threads > 0) shape.threads = on.forced_.threads;
    if (on.forced_.splits > 0 && may_split(rows, width)) shape.splits = on.forced_.splits;

    const int rows_at_once = on.multiprocessors_ * (max_block_threads / shape.threads);
    grid_layout grid{.shape = shape,
                     .tiles_per_split = tiles_per_split(width, shape.splits),
                     .staggered_rows = rows > rows_at_once ? rows_at_once : 0,
                     .delay_per_row = delay_per_row(wanted, width, element_bytes),
                     .shared_bytes = choose_shared_bytes(of_row, shape.threads, on.shared_memory_)};
    if (shape.splits > 1 || needs_global_summaries(width) || of_row.total() > 0) {
      const std::size_t bytes = gpu_scratch_bytes(wanted, rows, width);
      auto* scratch = static_cast<std::byte*>(on.scratch_.at_least(bytes, on.stream_));
      const std::size_t before_overlays = ticket_bytes + summary_bytes(wanted, rows, width);
      if (shape.splits > 1) grid.tickets = tickets(on);
      grid.summaries = reinterpret_cast<float*>(scratch + ticket_bytes);
      grid.floats_per_row = summary_floats(width, wanted.moments);
      grid.global_overlays = arena_span(scratch + before_overlays, bytes - before_overlays).data;
      grid.global_bytes_per_row = static_cast<std::uint32_t>(of_row.total());
    }
    return grid;
  }
};

}  // namespace llmkit
