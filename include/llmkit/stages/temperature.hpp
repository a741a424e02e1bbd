// Temperature, and greedy decoding as its limit.
#pragma once

#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>

namespace llmkit {
namespace detail {

struct temperature_stage {
  static constexpr float greedy_below = 1e-5f;

  struct bound {
    static constexpr bool keeps_order = true;
    static constexpr stats needs = stats::none;

    float factor = 1;
    bool greedy = false;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return factor == 1 && !greedy; }
    [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& /*row*/) const {
      return greedy ? keep_first(1) : keep_all();
    }
    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return score * factor; }
  };

  param<float> t;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    const float value = t.value_or(row, 1);
    return {.factor = value >= greedy_below && value != 1 ? 1 / value : 1, .greedy = value < greedy_below};
  }

  void check(const checker& call) const {
    call.require("temperature", t, "0 or more", [](float value) { return value >= 0; });
  }
};

}  // namespace detail

/// Divides the scores by `t`. Below 1e-5 it is greedy: the best entry alone stays, with its score. Off at 1.
LLMKIT_HOST_DEVICE constexpr auto temperature(param<float> t) { return chain(detail::temperature_stage{t}); }

}  // namespace llmkit
