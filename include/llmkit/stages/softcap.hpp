// The soft cap that some models put on their logits, or on their gate's.
#pragma once

#include <cfloat>
#include <cmath>
#include <llmkit/core/arithmetic.hpp>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {
namespace detail {

struct softcap_stage {
  static constexpr const char* name = "softcap";
  static constexpr float off_from = 1e30f;

  struct bound {
    static constexpr bool keeps_order = true;
    static constexpr bool divides_plainly = true;
    static constexpr bool is_long = true;
    static constexpr int doublings = 4;

    float cap = 0;
    float factor = 0;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return cap == 0; }

    // tanh(u) is 1 / (1 + 2 / e), where e = exp(2 u) - 1. Each step is monotonic in numbers of one sign, so no rounding
    // can turn two scores round. `tanhf` makes no such promise, and fast math leaves it 11 bits.
    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const {
      const float x = product(fabsf(score), factor);
      float e = multiply_add(x, 1.0f / 720, 1.0f / 120);
      e = multiply_add(x, multiply_add(x, e, 1.0f / 24), 1.0f / 6);
      e = product(x, multiply_add(x, multiply_add(x, e, 1.0f / 2), 1));
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < doublings; ++i) e = product(e, e + 2);
      return copysignf(product(cap, fast_reciprocal(multiply_add(fast_reciprocal(e), 2, 1))), score);
    }
  };

  param<float> cap;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    const float own = cap.value_or(row, 0);
    if (!(own >= FLT_MIN && own < off_from)) return {};
    return {own, product(fast_reciprocal(own), 2.0f / (1 << bound::doublings))};
  }

  void check(const checker& call) const { call.require("softcap: cap", cap, "0 or more", is_not_negative); }
  void arguments(auto& each) { each("cap", cap); }
};

}  // namespace detail

/// `cap * tanh(score / cap)`. Off at 0, and from 1e30 up.
LLMKIT_HOST_DEVICE constexpr auto softcap(param<float> cap) { return chain(detail::softcap_stage{cap}); }

}  // namespace llmkit
