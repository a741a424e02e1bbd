// The GPU as a backend. Only its calls need nvcc; see `compile_call.hpp`.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "backend/dispatch.hpp"

namespace llmkit_test {

extern template void run_expert_call(lk::gpu& on, const expert_call& call);
extern template void run_index_call(lk::gpu& on, const index_call& call);
extern template void run_decode_call(lk::gpu& on, const decode_call& call);

inline void expect_success(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(result));
}

inline bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

/// Has a stream of its own, which does not wait for the default stream: work that strays there races, and shows.
class gpu_backend final : public backend {
 public:
  explicit gpu_backend(bool has_fast_math = false) : has_fast_math_(has_fast_math) {}

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    void* memory = nullptr;
    expect_success(cudaMalloc(&memory, bytes));
    return {memory, cudaFree};
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    expect_success(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()));
    expect_success(cudaStreamSynchronize(stream()));
  }

  void call(const expert_call& operation) override { run_expert_call(place_, operation); }
  void call(const index_call& operation) override { run_index_call(place_, operation); }
  void call(const decode_call& operation) override { run_decode_call(place_, operation); }

  [[nodiscard]] bool has_fast_math() const override { return has_fast_math_; }

  [[nodiscard]] std::int64_t device_bytes_in_use() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    expect_success(cudaMemGetInfo(&free, &total));
    return static_cast<std::int64_t>(total - free);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  /// Tests may reserve on it, or put another `gpu` on the same stream in its place.
  lk::gpu& place() { return place_; }

 private:
  void take_scratch(backend& lender, const any_chain& chain, const any_input& input, const any_call& call) override {
    const auto for_rows = [](const auto& own, const auto& scores) {
      return lk::scratch_bytes(own, scores.extent(0), scores.extent(1));
    };
    const auto* verify = std::get_if<verify_call>(&call);
    const std::size_t bytes =
        verify == nullptr ? std::visit(for_rows, chain, input.scores) : bytes_for(chain, input.scores, *verify);
    lent_scratch_ = lender.allocate(bytes);
    place_ = lk::gpu(stream(), std::span(static_cast<std::byte*>(lent_scratch_.get()), bytes));
  }

  static std::size_t bytes_for(const any_chain& some_chain, const any_matrix& logits, const verify_call& call) {
    const auto* fixed = std::get_if<draft_chain>(&some_chain);
    const dynamic_chain chain = fixed != nullptr ? dynamic_chain(*fixed) : std::get<dynamic_chain>(some_chain);
    lk::draft_sizes sizes{call.drafts.count, call.drafts.width + (call.parents ? 0 : 1),
                          std::get<lk::row_span<float>>(logits).extent(1), call.options.by_block};
    if (call.draft_logits) sizes.width = std::max(sizes.width, call.draft_logits->extent(1));
    if (!call.drafter) return lk::scratch_bytes(chain, call.state, sizes);
    sizes.width = std::max(sizes.width, call.drafter->logits.extent(1));
    return lk::scratch_bytes(chain, call.state, sizes, call.drafter->chain);
  }

  bool try_run(const any_chain& chain, const any_input& input, const any_call& call) override {
    return dispatch(place_, chain, input, call);
  }

  static std::shared_ptr<CUstream_st> make_stream() {
    cudaStream_t stream = nullptr;
    expect_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return {stream, cudaStreamDestroy};
  }

  bool has_fast_math_;
  std::shared_ptr<CUstream_st> stream_ = make_stream();
  std::shared_ptr<void> lent_scratch_;
  lk::gpu place_{stream()};
};

}  // namespace llmkit_test
