// What the tests of the GPU's own behaviour share.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "backend/gpu_backend.hpp"
#include "support/checks.hpp"

namespace llmkit_test {

/// Wide enough for several blocks to share a row, which takes scratch.
inline constexpr int splittable_width = 20'000;

/// The blocks of a row take tickets.
inline void force_splits(gpu_backend& on, int splits, int threads = 0) {
  lk::detail::executor<lk::gpu>::force_shape(on.place(), {.threads = threads, .splits = splits});
}

/// A GPU without clusters of this size takes the largest that it has, or tickets. `select` takes one histogram of a
/// row.
inline void force_cluster(gpu_backend& on, int blocks, int threads = 0) {
  lk::detail::executor<lk::gpu>::force_shape(on.place(), {.threads = threads, .splits = blocks, .is_cluster = true});
}

/// Flat rows, on which a draw with other noise all but surely gives other tokens.
inline test_case flat_batch(int count, int width, int number = 0) {
  dice random = dice_for(number);
  test_case call{.chain = {temperature(2), top_k(1000), top_p(0.95f)}, .seed = random.bits()};
  for (int row = 0; row < count; ++row) call.add_row("flat", width, random);
  return call;
}

/// The work that `enqueue` puts on a stream. Capture is in the strictest mode, where an allocation or a wait fails.
class graph {
 public:
  template <class Enqueue>
  graph(cudaStream_t stream, Enqueue enqueue) : stream_(stream) {
    expect_success(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    try {
      enqueue();
    } catch (...) {
      end_capture();
      throw;
    }
    const auto captured = end_capture();
    expect_success(cudaGraphGetNodes(captured.get(), nullptr, &nodes_));
    cudaGraphExec_t ready = nullptr;
    expect_success(cudaGraphInstantiateWithFlags(&ready, captured.get(), 0));
    ready_.reset(ready, cudaGraphExecDestroy);
  }

  void replay() const { expect_success(cudaGraphLaunch(ready_.get(), stream_)); }

  [[nodiscard]] std::size_t nodes() const { return nodes_; }

 private:
  std::shared_ptr<CUgraph_st> end_capture() {
    cudaGraph_t captured = nullptr;
    expect_success(cudaStreamEndCapture(stream_, &captured));
    return {captured, cudaGraphDestroy};
  }

  cudaStream_t stream_;
  std::size_t nodes_ = 0;
  std::shared_ptr<CUgraphExec_st> ready_;
};

}  // namespace llmkit_test
