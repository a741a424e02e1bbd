// Temperature, fixed or chosen by the row's entropy, and greedy decoding as its limit.
#pragma once

#include <cmath>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {
namespace detail {

struct temperature_stage {
  static constexpr const char* name = "temperature";
  static constexpr float greedy_below = 1e-5f;

  struct bound {
    static constexpr bool keeps_order = true;
    static constexpr bool only_counts = true;
    static constexpr bool divides_plainly = true;
    static constexpr stats needs = stats::none;

    float factor = 1;
    bool greedy = false;

    [[nodiscard]] LLMKIT_HOST_DEVICE static bound at(float t) {
      return {.factor = t >= greedy_below && t != 1 ? 1 / t : 1, .greedy = t < greedy_below};
    }

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return factor == 1 && !greedy; }
    [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& /*row*/) const {
      return greedy ? keep_first(1) : keep_all();
    }
    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return score * factor; }
  };

  param<float> t;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return bound::at(t.value_or(row, 1)); }

  void check(const checker& call) const { call.require("temperature", t, "0 or more", is_not_negative); }
  void arguments(auto& each) { each("t", t); }
};

struct dynamic_temperature_stage {
  static constexpr const char* name = "dynamic_temperature";

  struct bound {
    static constexpr stats needs = stats::entropy | stats::count;

    float t = 1;
    float delta = 0;
    float exponent = 1;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return std::isnan(t) || (t == 1 && !(delta > 0)); }
    [[nodiscard]] LLMKIT_HOST_DEVICE auto adapt(const row_stats& row) const {
      if (!(delta > 0) || row.count == 1 || std::isinf(t)) return temperature_stage::bound::at(t);
      const float low = fmaxf(0, t - delta);
      const float evenness = row.entropy / logf(static_cast<float>(row.count));
      return temperature_stage::bound::at(low + (t + delta - low) * power(evenness, exponent));
    }
  };

  param<float> t;
  param<float> delta;
  param<float> exponent = 1;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    return {t.value_or(row, NAN), delta[row], exponent.value_or(row, 1)};
  }

  void check(const checker& call) const {
    call.require("dynamic_temperature: t", t, "0 or more", is_not_negative);
    call.require("dynamic_temperature: delta", delta, "finite", is_finite);
    call.require("dynamic_temperature: exponent", exponent, "0 or more", is_not_negative);
  }
  void arguments(auto& each) {
    each("t", t);
    each("delta", delta);
    each("exponent", exponent, 1);
  }
};

}  // namespace detail

/// Divides the scores by `t`. Below 1e-5 it is greedy: the best entry alone stays, with its score. Off at 1.
LLMKIT_HOST_DEVICE constexpr auto temperature(param<float> t) { return chain(detail::temperature_stage{t}); }

/// A temperature from `t - delta`, or 0, for a row that is certain, to `t + delta` for one whose entries are all alike.
LLMKIT_HOST_DEVICE constexpr auto dynamic_temperature(param<float> t, param<float> delta, param<float> exponent = 1) {
  return chain(detail::dynamic_temperature_stage{t, delta, exponent});
}

}  // namespace llmkit
