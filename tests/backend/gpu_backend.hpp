// The GPU as a backend. Only its calls need nvcc; see `compile_call.hpp`.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>
#include <string>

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

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  /// Tests may reserve on it, or put another `gpu` on the same stream in its place.
  lk::gpu& place() { return place_; }

 private:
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
  lk::gpu place_{stream()};
};

}  // namespace llmkit_test
