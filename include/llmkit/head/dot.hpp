// The exact logit: a float32 sum in one fixed order, however many tokens and rows are computed together.
//
// On a GPU a lane adds up 8 adjacent columns of every 256 in ascending order, and a tree joins the lanes. A CPU has 32
// running sums, each of every 32nd column.
#pragma once

#include <llmkit/head/weights.hpp>
#include <llmkit/team/widest_vectors.hpp>

namespace llmkit::detail {

/// `hidden` is padded with zeros. It is never inlined, so that every caller gets one choice of fused multiply-adds.
template <class T>
[[gnu::noinline]] float serial_dot(const T* weights, const float* hidden, int depth) {
  constexpr int strands = 32;
  float sums[strands] = {};
  with_widest_vectors([&] {
    float own[strands] = {};
    int first = 0;
    for (; first + strands <= depth; first += strands) {
      prefetch(weights + first + 1024 / sizeof(T));
      for (int i = 0; i < strands; ++i) own[i] += value_at(weights, first + i) * hidden[first + i];
    }
    for (int i = 0; i < strands; ++i) sums[i] = own[i];
    for (int i = 0; first + i < depth; ++i) sums[i] += value_at(weights, first + i) * hidden[first + i];
  });
  for (int half = strands / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) sums[i] += sums[half + i];
  }
  return sums[0];
}

/// The products of so many tokens with up to so many rows.
template <class T, int Tokens, int Rows>
class dot_products {
 public:
  const T* weights[Tokens];
  const float* hidden[Rows];
  int rows = Rows;
  float sums[Rows][Tokens] = {};  ///< In every lane.

  /// Collective. A lane has `Turns` loads for each token in flight, where the weights allow vectors.
  template <int Turns, class Warp>
  LLMKIT_DETAIL_INLINE void compute(const Warp& warp, const head_weights<T>& head) {
    if constexpr (Warp::warp_size == 1) {
      for (int row = 0; row < rows; ++row) {
        for (int i = 0; i < Tokens; ++i) sums[row][i] = serial_dot(weights[i], hidden[row], head.width);
      }
    } else {
      head.has_whole_runs() ? add_all<true, Turns>(warp, head.width) : add_all<false, 1>(warp, head.width);
      LLMKIT_DETAIL_UNROLL
      for (int row = 0; row < Rows; ++row) {
        if (row >= rows) break;
        LLMKIT_DETAIL_UNROLL
        for (float& sum : sums[row])
          sum = warp.template reduce_lanes<Warp::warp_size>(sum, [](float a, float b) { return a + b; });
      }
    }
  }

 private:
  static constexpr int run = 8;

  struct alignas(16) hidden_run {
    float values[run];
  };

  template <bool Whole, int Turns, class Warp>
  LLMKIT_DETAIL_INLINE void add_all(const Warp& warp, int depth) {
    constexpr int stride = run * Warp::warp_size;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = run * warp.thread_rank(); first < depth; first += Turns * stride) {
      weight_run<T, run> loaded[Turns][Tokens];
      LLMKIT_DETAIL_UNROLL
      for (int turn = 0; turn < Turns; ++turn) {
        const int column = first + turn * stride < depth ? first + turn * stride : first;
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < Tokens; ++i) loaded[turn][i].template load<Whole>(weights[i], column, depth);
      }
      LLMKIT_DETAIL_UNROLL
      for (int turn = 0; turn < Turns; ++turn) {
        if (first + turn * stride < depth) add(loaded[turn], first + turn * stride);
      }
    }
  }

  LLMKIT_DETAIL_INLINE void add(const weight_run<T, run> (&loaded)[Tokens], int column) {
    LLMKIT_DETAIL_UNROLL
    for (int row = 0; row < Rows; ++row) {
      if (row >= rows) break;
      const hidden_run own = *reinterpret_cast<const hidden_run*>(hidden[row] + column);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < run * Tokens; ++i) {
        float& sum = sums[row][i % Tokens];
        sum = multiply_add(loaded[i % Tokens][i / Tokens], own.values[i / Tokens], sum);
      }
    }
  }
};

}  // namespace llmkit::detail
