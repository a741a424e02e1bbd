// Stages that learn from each draw.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/core/row_state.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {

/// Zeroed bytes are a fresh state.
struct mirostat_state {
  float mu = 0;               ///< The most surprise that a token may have, in bits.
  std::uint32_t started = 0;  ///< While it is 0, `mu` counts as `2 tau`.
};

/// Zeroed bytes are a fresh state.
struct adaptive_p_state {
  float total = 0;   ///< The decayed sum of the drawn tokens' probabilities.
  float weight = 0;  ///< The decayed count of those tokens.
};

namespace detail {

struct mirostat_stage {
  static constexpr const char* name = "mirostat";
  static constexpr float ln_2 = 0.69314718f;

  struct bound {
    static constexpr stats needs = stats::log_sum;

    mirostat_state* state = nullptr;
    float tau = 0;
    float eta = 0;
    float mu = 0;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return state == nullptr; }
    [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
      return keep_within(depth_of(-mu * ln_2, row));
    }
    LLMKIT_HOST_DEVICE void after_draw(coord /*token*/, float logprob) const {
      *state = {.mu = mu - eta * (-logprob / ln_2 - tau), .started = 1};
    }
  };

  param<float> tau;
  param<float> eta;
  row_state<mirostat_state> state;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    const bound own{state[row], tau[row], eta.value_or(row, NAN)};
    if (own.state == nullptr || !(own.tau > 0) || !std::isfinite(own.tau + own.eta)) return {};
    return {own.state, own.tau, own.eta, own.state->started != 0 ? own.state->mu : 2 * own.tau};
  }

  void check(const checker& call) const {
    call.require("mirostat: tau", tau, "finite", is_finite);
    call.require("mirostat: eta", eta, "finite", is_finite);
    call.require("mirostat: state", state);
  }
  void arguments(auto& each) {
    each("tau", tau);
    each("eta", eta);
    each("state", state);
  }
};

/// Favours the entries whose probability is near `goal`.
struct adaptive_p_map {
  adaptive_p_state* state = nullptr;
  adaptive_p_state decayed;
  float goal = 0;
  float max = 0;
  float max_logprob = 0;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const {
    const float distance = fabsf(expf(score - max + max_logprob) - goal) * (1 / 0.3f);
    return 5 - 10 * distance * distance / (1 + distance);
  }
  LLMKIT_HOST_DEVICE void after_draw(coord /*token*/, float logprob) const {
    *state = {.total = expf(logprob) + decayed.total, .weight = 1 + decayed.weight};
  }
};

struct adaptive_p_stage {
  static constexpr const char* name = "adaptive_p";

  struct bound {
    static constexpr stats needs = stats::max | stats::log_sum;

    adaptive_p_map map;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return map.state == nullptr; }
    [[nodiscard]] LLMKIT_HOST_DEVICE adaptive_p_map adapt(const row_stats& row) const {
      return {map.state, map.decayed, map.goal, row.max, row.max_logprob};
    }
  };

  param<float> target;
  param<float> decay;
  row_state<adaptive_p_state> state;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    const float aim = target.value_or(row, -1);
    const float kept = decay.value_or(row, -1);
    adaptive_p_state* own = state[row];
    if (own == nullptr || !(aim >= 0 && aim <= FLT_MAX && kept >= 0 && kept < 1)) return {};
    adaptive_p_state now = *own;
    if (now.weight == 0) now = {.total = aim / (1 - kept), .weight = 1 / (1 - kept)};
    return {{own, {kept * now.total, kept * now.weight}, fminf(1, fmaxf(0, 2 * aim - now.total / now.weight))}};
  }

  void check(const checker& call) const {
    call.require("adaptive_p: target", target, "finite", is_finite);
    call.require("adaptive_p: decay", decay, "from 0 to below 1", [](float value) { return value >= 0 && value < 1; });
    call.require("adaptive_p: state", state);
  }
  void arguments(auto& each) {
    each("target", target);
    each("decay", decay);
    each("state", state);
  }
};

}  // namespace detail

/// Mirostat, version 2: steers the surprise of the drawn tokens towards `tau` bits, at the rate `eta`. Off at a `tau`
/// of 0 and below.
LLMKIT_HOST_DEVICE constexpr auto mirostat(param<float> tau, param<float> eta, row_state<mirostat_state> state) {
  return chain(detail::mirostat_stage{tau, eta, state});
}

/// Steers the probability of the drawn tokens towards `target`, averaged with `decay`. Off at a negative `target`.
LLMKIT_HOST_DEVICE constexpr auto adaptive_p(param<float> target, param<float> decay,
                                             row_state<adaptive_p_state> state) {
  return chain(detail::adaptive_p_stage{target, decay, state});
}

}  // namespace llmkit
