// A CUDA stream, as a place to run operations.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/expert_grouping.hpp>
#include <llmkit/runtime/device_scratch.hpp>
#include <llmkit/runtime/executor.hpp>
#include <type_traits>

namespace llmkit {

/// The scratch memory that a `gpu` needs to run `chain` on any batch of at most this many rows and this width. For
/// `verify_by_rejection` with a `drafter`, add its chain, and give the larger of the two models' widths.
template <class Chain, class... DraftChain>
  requires(!std::same_as<Chain, expert_grouping>)
std::size_t scratch_bytes(const Chain& chain, std::int64_t rows, std::int64_t width, const DraftChain&... draft_chain) {
  detail::check_shape("scratch_bytes: the batch", rows, width);
  return detail::device_scratch::overhead + detail::most_scratch(true, rows, width, chain, draft_chain...);
}

/// The scratch for `group_by_expert`, on at most this many tokens with `k` experts each.
inline std::size_t scratch_bytes(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
  const std::size_t bytes = detail::most_grouping_scratch(true, grouping, tokens, k);
  return bytes == 0 ? 0 : detail::device_scratch::overhead + bytes;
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
        architecture_(detail::device_attribute(cudaDevAttrComputeCapabilityMajor, device_)),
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
    reserve(llmkit::scratch_bytes(chain, rows, width, draft_chain...));
  }

  /// Reserves what any `scratch_bytes` has returned.
  void reserve(std::size_t bytes) {
    require_own_device();
    scratch_.reserve(bytes, stream_);
  }

  /// Reserves for `group_by_expert`.
  void reserve(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
    reserve(llmkit::scratch_bytes(grouping, tokens, k));
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

 private:
  friend struct detail::executor<gpu>;

  void require_own_device() const { detail::require_current(device_, "this gpu"); }

  cudaStream_t stream_;
  int device_;
  int multiprocessors_;
  int architecture_;
  detail::shared_memory_limits shared_memory_;
  detail::launch_shape forced_{0, 0};
  bool trusts_addresses_ = false;
  detail::device_scratch scratch_;
};

template <>
struct detail::executor<gpu> {
  static constexpr int warp_size = 32;

  static place_facts facts(const gpu& on) {
    on.require_own_device();
    return place_facts{
        .why_unreachable = on.trusts_addresses_ ? nullptr : why_unreachable,
        .lent_scratch = on.scratch_.lent(),
        .is_capturing = [](void* stream) { return detail::is_capturing(static_cast<cudaStream_t>(stream)); },
        .stream = on.stream_};
  }

  /// For bindings, which know each array's device: calls then do not ask CUDA where an address lies.
  static void trust_addresses(gpu& on) { on.trusts_addresses_ = true; }

  /// For tests and tuning. A 0 leaves that part of the shape to the library; splits apply only where `may_split`.
  static void force_shape(gpu& on, launch_shape shape) { on.forced_ = shape; }

  /// For tests and tuning: lays out launches as on a GPU with less shared memory.
  static void limit_shared_memory(gpu& on, int per_multiprocessor) {
    shared_memory_limits& limits = on.shared_memory_;
    limits.per_multiprocessor = std::min(limits.per_multiprocessor, per_multiprocessor);
    limits.per_block = std::min(limits.per_block, per_multiprocessor - 1024);
  }

  static launch_shape forced_shape(const gpu& on) { return on.forced_; }
  static int device(const gpu& on) { return on.device_; }
  static int multiprocessors(const gpu& on) { return on.multiprocessors_; }
  static int major_architecture(const gpu& on) { return on.architecture_; }
  static shared_memory_limits shared_memory(const gpu& on) { return on.shared_memory_; }
  static std::byte* scratch(gpu& on, std::size_t bytes) { return on.scratch_.after_tickets(bytes, on.stream_); }
  static bool has_scratch(const gpu& on, std::size_t bytes) { return on.scratch_.can_hold(bytes, on.stream_); }
  static std::uint32_t* tickets(gpu& on) { return on.scratch_.tickets(on.stream_); }
};

}  // namespace llmkit
