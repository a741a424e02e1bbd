// Stages that turn a gate's logits into weights.
#pragma once

#include <cmath>
#include <llmkit/core/arithmetic.hpp>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/stages/bias_values.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {
namespace detail {

// None promises `keeps_order`: where they saturate, the lower id of two equal weights must come first.

struct sigmoid_stage {
  static constexpr const char* name = "sigmoid";
  static constexpr bool takes_removed = true;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return logistic(score); }

  static void arguments(auto& /*each*/) {}
};

struct sqrt_softplus_stage {
  static constexpr const char* name = "sqrt_softplus";
  static constexpr bool takes_removed = true;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const {
    // ln(1 + t) is 2 atanh(z), whose series is short because z is at most 1/3. `log1pf` takes twice as long.
    const float t = fast_exp(-fabsf(score));
    const float z = product(t, fast_reciprocal(2 + t));
    const float square = z * z;
    float series = 2.0f / 13;
    LLMKIT_DETAIL_UNROLL
    for (int power = 11; power > 0; power -= 2) series = multiply_add(series, square, 2 / static_cast<float>(power));
    return fast_sqrt(multiply_add(z, series, max_of_numbers(score, 0)));
  }

  static void arguments(auto& /*each*/) {}
};

struct softmax_stage {
  static constexpr const char* name = "softmax";
  static constexpr stats needs = stats::max | stats::log_sum;

  struct adapted {
    static constexpr bool takes_removed = true;

    float best = 0;
    float best_probability = 1;

    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const {
      return product(relative_weight(score, best), best_probability);
    }
  };

  [[nodiscard]] LLMKIT_HOST_DEVICE static adapted adapt(const row_stats& row) {
    return {row.max, fast_exp(row.max_logprob)};
  }

  static void arguments(auto& /*each*/) {}
};

struct normalize_stage {
  static constexpr const char* name = "normalize";
  static constexpr float usual_epsilon = 1e-20f;

  struct adapted {
    float total = 1;

    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return score == 0 ? 0 : score / total; }
  };

  struct bound {
    static constexpr stats needs = stats::sum;

    float epsilon = NAN;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return std::isnan(epsilon); }
    [[nodiscard]] LLMKIT_HOST_DEVICE adapted adapt(const row_stats& row) const { return {row.sum + epsilon}; }
  };

  param<float> epsilon = usual_epsilon;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {epsilon.value_or(row, NAN)}; }

  void check(const checker& call) const { call.require("normalize: epsilon", epsilon, "0 or more", is_not_negative); }
  void arguments(auto& each) { each("epsilon", epsilon, usual_epsilon); }
};

struct clamped_normalize_stage {
  static constexpr const char* name = "clamped_normalize";

  struct bound {
    static constexpr stats needs = stats::sum;

    float min_sum = NAN;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return std::isnan(min_sum); }
    [[nodiscard]] LLMKIT_HOST_DEVICE normalize_stage::adapted adapt(const row_stats& row) const {
      return {larger(row.sum, min_sum)};
    }
  };

  param<float> min_sum;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {min_sum.value_or(row, NAN)}; }

  void check(const checker& call) const {
    call.require("clamped_normalize: min_sum", min_sum, "0 or more", is_not_negative);
  }
  void arguments(auto& each) { each("min_sum", min_sum); }
};

struct scale_stage {
  static constexpr const char* name = "scale";

  struct bound {
    static constexpr bool takes_removed = true;

    float factor = 1;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return factor == 1 || std::isnan(factor); }
    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return product(score, factor); }
  };

  param<float> factor;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {factor.value_or(row, 1)}; }

  void check(const checker& call) const { call.require("scale: factor", factor, "finite", is_finite); }
  void arguments(auto& each) { each("factor", factor); }
};

struct scale_each_stage {
  static constexpr const char* name = "scale_each";

  struct bound {
    static constexpr bool takes_removed = true;

    value_view factors;

    LLMKIT_HOST_DEVICE float operator()(float score, coord at) const {
      return product(score, at.id < factors.size() ? factors[at.id] : 1);
    }
  };

  value_list factors;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {factors[row]}; }

  void check(const checker& call) const { require_value_for_each_id(call, "scale_each: factors", factors); }
  void arguments(auto& each) { each("factors", factors); }
};

}  // namespace detail

/// `1 / (1 + exp(-score))`.
LLMKIT_HOST_DEVICE constexpr auto sigmoid() { return chain(detail::sigmoid_stage{}); }

/// `sqrt(ln(1 + exp(score)))`.
LLMKIT_HOST_DEVICE constexpr auto sqrt_softplus() { return chain(detail::sqrt_softplus_stage{}); }

/// Each live entry's probability.
LLMKIT_HOST_DEVICE constexpr auto softmax() { return chain(detail::softmax_stage{}); }

/// Divides the live scores by their sum plus `epsilon`. A score of 0 stays 0.
LLMKIT_HOST_DEVICE constexpr auto normalize(param<float> epsilon = detail::normalize_stage::usual_epsilon) {
  return chain(detail::normalize_stage{epsilon});
}

/// Divides the live scores by their sum, or by `min_sum` if that is larger. A score of 0 stays 0.
LLMKIT_HOST_DEVICE constexpr auto clamped_normalize(param<float> min_sum) {
  return chain(detail::clamped_normalize_stage{min_sum});
}

/// Multiplies the scores by `factor`. Off at 1.
LLMKIT_HOST_DEVICE constexpr auto scale(param<float> factor) { return chain(detail::scale_stage{factor}); }

/// Multiplies each score by `factors[id]`. `factors` is a list, or a pointer to a row's width of floats. Off for a row
/// that has none.
LLMKIT_HOST_DEVICE constexpr auto scale_each(const bias_values& factors) {
  return chain(detail::scale_each_stage{factors});
}

}  // namespace llmkit
