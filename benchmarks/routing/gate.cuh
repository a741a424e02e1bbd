// A gate's logits and bias, and room for the experts that they choose.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cuda/std/mdspan>
#include <llmkit/routing.hpp>

#include "device_buffer.cuh"
#include "row_shapes.cuh"
#include "timer.cuh"

namespace bench {

namespace lk = llmkit;

inline constexpr int most_tokens = 16384;

/// Each call of a graph has logits of its own. The width is part of the view's type, which only spares compiling: the
/// kernel is the one that `rows` gets.
template <int Experts, class T = float>
class gate {
 public:
  /// Logits have the deviation 2, and the bias has `bias_deviation`.
  explicit gate(int k, float bias_deviation = 0.02f) : k_(k) {
    fill_rows<<<2048, 256>>>(logits_.get(), shape::flat, 0, std::size_t{calls_per_graph} * most_tokens, Experts, {});
    fill_normal<<<1, 256>>>(bias_.get(), Experts, bias_deviation);
    check(cudaDeviceSynchronize());
  }

  [[nodiscard]] auto logits(int tokens, int step) const {
    return lk::rows<Experts>(logits_.get() + std::ptrdiff_t{step} * tokens * Experts, tokens);
  }

  [[nodiscard]] int k() const { return k_; }
  [[nodiscard]] const float* bias() const { return bias_.get(); }
  [[nodiscard]] auto ids(int tokens) const { return lk::rows(ids_.get(), tokens, k_); }
  [[nodiscard]] auto weights(int tokens) const { return lk::rows(weights_.get(), tokens, k_); }

  void route(lk::gpu& on, const auto& chain, int tokens, int step) const {
    lk::route(on, chain, logits(tokens, step), {.ids = ids(tokens), .weights = weights(tokens)});
  }

 private:
  int k_;
  device_buffer<T> logits_ = allocate<T>(std::size_t{calls_per_graph} * most_tokens * Experts);
  device_buffer<float> bias_ = allocate<float>(Experts);
  device_buffer<int> ids_ = allocate<int>(std::size_t{most_tokens} * k_);
  device_buffer<float> weights_ = allocate<float>(std::size_t{most_tokens} * k_);
};

}  // namespace bench
