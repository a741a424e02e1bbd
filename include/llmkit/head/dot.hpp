// The exact logit: a float32 sum in one fixed order, however many tokens and rows are computed together.
//
// On a GPU a lane adds up 8 adjacent columns of every 256 in ascending order, and a tree joins the lanes. A CPU has 32
// running sums, each of every 32nd column.
#pragma once

#include <cstdint>
#include <llmkit/head/weights.hpp>
#include <llmkit/team/widest_vectors.hpp>

namespace llmkit::detail {

inline constexpr int lane_columns = 8;
inline constexpr int warp_columns = 32 * lane_columns;

/// Where four adjacent columns of a hidden state lie, in quads. The first quads of a warp's lanes come before their
/// second ones, so that each load is of whole cache lines.
template <class Team>
LLMKIT_DETAIL_INLINE int quad_position(int quad) {
  return Team::warp_size == 1 ? quad : quad / 64 * 64 + quad % 2 * 32 + quad % 64 / 2;
}

/// It is never inlined, so that every caller gets one choice of fused multiply-adds.
template <class T>
[[gnu::noinline]] float serial_dot(const T* weights, const float* hidden, int depth) {
  constexpr int strands = 32;
  constexpr int ahead = 1024 / sizeof(T);
  float sums[strands] = {};
  with_widest_vectors([&] {
    float own[strands] = {};
    int first = 0;
    for (; first + strands <= depth; first += strands) {
      prefetch(weights + first + ahead);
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

/// Up to eight of 32 neighbouring rows, in few registers.
struct some_rows {
  static constexpr int most = 8;

  int first = 0;
  int count = 1;
  std::uint64_t offsets = 0;  ///< A byte each.

  [[nodiscard]] LLMKIT_DETAIL_INLINE int operator[](int i) const {
    return first + static_cast<int>(offsets >> 8 * i & 31);
  }
};

/// The products of so many tokens with up to so many rows.
template <class T, int Tokens, int Rows>
class dot_products {
 public:
  const T* weights[Tokens];
  const matrix<float>& hidden;
  some_rows rows;
  float sums[Rows][Tokens] = {};  ///< In every lane.

  /// Collective. A lane has `Turns` loads for each token in flight, where the weights allow vectors.
  template <int Turns, class Warp>
  LLMKIT_DETAIL_INLINE void compute(const Warp& warp, const head_weights<T>& head) {
    if constexpr (Warp::warp_size == 1) {
      for (int row = 0; row < rows.count; ++row) {
        for (int i = 0; i < Tokens; ++i) sums[row][i] = serial_dot(weights[i], hidden.row(rows[row]), head.width);
      }
    } else {
      head.has_whole_runs() ? add_all<true, Turns>(warp, head.width) : add_all<false, 1>(warp, head.width);
      LLMKIT_DETAIL_UNROLL
      for (int row = 0; row < Rows; ++row) {
        if (row >= rows.count) break;
        LLMKIT_DETAIL_UNROLL
        for (float& sum : sums[row])
          sum = warp.template reduce_lanes<Warp::warp_size>(sum, [](float a, float b) { return a + b; });
      }
    }
  }

  /// That of row `index / Tokens` and token `index % Tokens`. A run-time index would take the sums out of registers.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float sum_at(int index) const {
    float found = 0;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < Rows * Tokens; ++i) found = i == index ? sums[i / Tokens][i % Tokens] : found;
    return found;
  }

 private:
  struct hidden_run {
    float_quad halves[2];
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE hidden_run hidden_at(int row, int column) const {
    const float* first = hidden.row(opaque(rows[row])) + (column & -warp_columns) + (column & (warp_columns - 1)) / 2;
    return {quad_at(first), quad_at(first + warp_columns / 2)};
  }

  /// Adds the columns from `first` on: `Turns` of the warp's strides at a time, and then the rest in halves.
  template <bool Whole, int Turns, class Warp>
  LLMKIT_DETAIL_INLINE void add_all(const Warp& warp, int depth, int first = 0) {
    LLMKIT_DETAIL_NO_UNROLL
    for (; first + (Turns - 1) * warp_columns < depth; first += Turns * warp_columns)
      add_turns<Whole, Turns>(first + lane_columns * warp.thread_rank(), depth);
    if constexpr (Turns > 1) add_all<Whole, Turns / 2>(warp, depth, first);
  }

  /// Only the last turn may lie past the end. A lone row's values are loaded beside the weights, since a short list
  /// leaves them no time to reach L1.
  template <bool Whole, int Turns>
  LLMKIT_DETAIL_INLINE void add_turns(int first, int depth) {
    const bool has_last = first + (Turns - 1) * warp_columns < depth;
    const auto column_of = [&](int turn) { return turn < Turns - 1 || has_last ? first + turn * warp_columns : 0; };
    weight_run<T, lane_columns> loaded[Turns][Tokens];
    [[maybe_unused]] hidden_run early[Turns];
    LLMKIT_DETAIL_UNROLL
    for (int turn = 0; turn < Turns; ++turn) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Tokens; ++i) loaded[turn][i].template load<Whole>(weights[i], column_of(turn), depth);
      if constexpr (Rows == 1) early[turn] = hidden_at(0, column_of(turn));
    }
    LLMKIT_DETAIL_UNROLL
    for (int turn = 0; turn < Turns; ++turn) {
      if (turn == Turns - 1 && !has_last) break;
      LLMKIT_DETAIL_UNROLL
      for (int row = 0; row < Rows; ++row) {
        if (row > 0 && row >= rows.count) break;
        add(loaded[turn], Rows == 1 ? early[turn] : hidden_at(row, column_of(turn)), sums[row]);
      }
    }
  }

  LLMKIT_DETAIL_INLINE static void add(const weight_run<T, lane_columns> (&loaded)[Tokens], const hidden_run& own,
                                       float (&to)[Tokens]) {
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < lane_columns; ++i) {
      LLMKIT_DETAIL_UNROLL
      for (int token = 0; token < Tokens; ++token)
        to[token] = multiply_add(loaded[token][i], own.halves[i / 4][i % 4], to[token]);
    }
  }
};

}  // namespace llmkit::detail
