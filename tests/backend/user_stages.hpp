// Stages as a user would write them. Between them they use every part of the stage protocol.
#pragma once

#include <cmath>
#include <llmkit/sampling.hpp>

namespace lk = llmkit;

namespace llmkit_test::user {

/// The least that a map can be, but for `keeps_order`.
struct soft_cap {
  float cap;
  static constexpr bool keeps_order = true;
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return cap * tanhf(score / cap); }
};

/// The least that a rule can be. It keeps the probabilities from `a` times the square of the largest.
struct top_a {
  lk::param<float> a;
  LLMKIT_HOST_DEVICE auto cut(const lk::row_stats& row) const {
    return lk::keep_at_least(2 * row.max - row.log_sum + logf(a[row.index]));
  }
};

/// A map that reorders, and that indexes a table with both coordinates.
struct add_table {
  const float* table = nullptr;
  std::int64_t width = 0;
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord at) const { return score + table[at.row * width + at.id]; }
};

/// A map that reorders, with `bind`. It favours the scores near `centre`, and is off where that is NaN.
struct fold {
  struct bound {
    float centre = 0;
    LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return std::isnan(centre); }
    LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return -fabsf(score - centre); }
  };

  lk::param<float> centre = NAN;
  LLMKIT_HOST_DEVICE bound bind(int row) const { return {centre.value_or(row, NAN)}; }
  void check(const lk::checker& call) const { call.require("fold: centre", centre); }
};

/// A map that keeps the order and yet removes entries, perhaps all. It is off where `limit` is NaN.
struct remove_below {
  static constexpr bool keeps_order = true;

  lk::param<float> limit = NAN;
  LLMKIT_HOST_DEVICE bool off(int row) const { return std::isnan(limit.value_or(row, NAN)); }
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord at) const { return score < limit[at.row] ? NAN : score; }
};

/// A rule that names the one statistic that it reads.
struct near_best {
  static constexpr lk::stats needs = lk::stats::max;

  float distance = 0;
  int min_keep = 1;
  LLMKIT_HOST_DEVICE auto cut(const lk::row_stats& row) const {
    return lk::keep_at_least(row.max - distance).min_keep(min_keep);
  }
};

/// Gives a stage an `off`.
template <class Stage>
struct switched : Stage {
  lk::param<int> on = 0;
  LLMKIT_HOST_DEVICE bool off(int row) const { return on[row] == 0; }
};

}  // namespace llmkit_test::user
