// Stages as a user would write them. Between them they use every part of the stage protocol.
#pragma once

#include <cmath>
#include <cstdint>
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

/// Touches ids with amounts of its own, and changes the other ids too. It is off for a row without ids.
struct favour {
  /// The engine must not take it for its base, whose amounts are all 1.
  struct mentions : lk::each_id {
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): hiding it is what this source tests
    LLMKIT_HOST_DEVICE lk::touch operator[](int i) const { return {ids[i], amount_at(i)}; }
  };

  LLMKIT_HOST_DEVICE static float amount_at(int i) {
    return i % 3 == 2 ? -0.75f : 0.25f * static_cast<float>(1 + i % 3);
  }

  lk::id_list ids = {};
  int most_ids = 0;
  float others_lose = 0;
  LLMKIT_HOST_DEVICE mentions touches(int row) const { return {{ids[row]}}; }
  int max_touches() const { return most_ids; }
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/, lk::tally seen) const {
    return score + (seen.sum + 4 * seen.largest);
  }
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return score - others_lose; }
};

/// Adds the length of the run that a token would continue, so that a test can read it off the score.
struct echo {
  lk::history past = {};
  lk::id_list breakers = {};
  int at_least = 1;
  int at_most = INT32_MAX;
  LLMKIT_HOST_DEVICE lk::repeats touches(int row) const { return {past[row], breakers[row], at_least, at_most}; }
  lk::id_list max_touches() const { return past.tokens; }
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/, lk::tally run) const {
    return score + run.largest;
  }
};

/// The least that a mask can be.
struct own_mask {
  lk::mask_list words = {};
  LLMKIT_HOST_DEVICE lk::mask_view mask(int row) const { return words[row]; }
};

/// Picks a map by the row's statistics: it moves the mean to 0.
struct centre_on_mean {
  static constexpr lk::stats needs = lk::stats::spread;

  struct shift {
    static constexpr bool keeps_order = true;
    float by = 0;
    LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return score - by; }
  };

  LLMKIT_HOST_DEVICE shift adapt(const lk::row_stats& row) const { return {row.mean}; }
};

/// Changes no score. After a draw it writes down the token, and the statistics of the row that it saw.
struct observe {
  static constexpr lk::stats needs = lk::stats::max | lk::stats::entropy | lk::stats::count | lk::stats::spread;

  struct statistics {
    float max = 0;
    float max_logprob = 0;
    float entropy = 0;
    float mean = 0;
    float deviation = 0;
    int count = 0;
  };

  struct notes {
    statistics row = {};
    lk::coord token = {};
    float logprob = 0;
    int draws = 0;
  };

  struct writer {
    static constexpr bool keeps_order = true;
    notes* to = nullptr;
    statistics row = {};
    LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return score; }
    LLMKIT_HOST_DEVICE void after_draw(lk::coord token, float logprob) const {
      *to = {row, token, logprob, to->draws + 1};
    }
  };

  lk::row_state<notes> state = {};
  LLMKIT_HOST_DEVICE bool off(int row) const { return state[row] == nullptr; }
  LLMKIT_HOST_DEVICE writer adapt(const lk::row_stats& row) const {
    return {state[row.index], {row.max, row.max_logprob, row.entropy, row.mean, row.deviation, row.count}};
  }
};

/// Gives a stage an `off`.
template <class Stage>
struct switched : Stage {
  lk::param<int> on = 0;
  LLMKIT_HOST_DEVICE bool off(int row) const { return on[row] == 0; }
};

}  // namespace llmkit_test::user
