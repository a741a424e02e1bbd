// Maps that claim to keep the order and do not quite: by rounding, or through a bad value in memory.
#include <doctest/doctest.h>

#include <cmath>
#include <llmkit/llmkit.hpp>
#include <vector>

#include "support/dice.hpp"

namespace lk = llmkit;

namespace llmkit_test {
namespace {

/// Rises in exact arithmetic if `gain` is positive. In floats it wobbles where it levels off.
struct soft_sign {
  static constexpr bool keeps_order = true;

  float gain = 1;
  float operator()(float score, lk::coord /*at*/) const { return gain * (score / (1 + std::fabs(score))); }
};

void check_draws_stay_in_row(float gain, float lowest, float highest) {
  constexpr int width = 5000;
  dice random = dice_for(0);
  std::vector<float> logits(width);
  for (float& logit : logits)
    logit = lowest + (highest - lowest) * static_cast<float>(random.below(1 << 20)) / (1 << 20);

  lk::cpu on;
  for (const float p : {1.0f, 0.9f}) {
    const auto chain = soft_sign{gain} | lk::top_p(p);
    for (int step = 0; step < 1000; ++step) {
      int token = -1;
      float logprob = 0;
      lk::sample_outputs out{.tokens = &token};
      if (step % 2 == 0) out.logprobs = &logprob;
      lk::sample(on, chain, lk::rows(logits, 1, width), {.seed = 1, .step = step}, out);
      REQUIRE((token >= 0 && token < width));
    }
  }
}

}  // namespace

TEST_CASE("a map whose rounding breaks the order still gives a token of the row") {
  check_draws_stay_in_row(1e5f, 1.6e7f, 3e7f);
}

TEST_CASE("so does a map that reverses the order") { check_draws_stay_in_row(-10, -3, 3); }

}  // namespace llmkit_test
