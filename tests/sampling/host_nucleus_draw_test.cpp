// The bounds with which the CPU draws, and settles a last mass cut without the row's total.
#include <doctest/doctest.h>

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <string_view>
#include <vector>

#include "support/checks.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

TEST_CASE("the cheap logarithm and the cheap weight stay within their bounds") {
  using lk::detail::log_at_least;
  using lk::detail::removed;
  using lk::detail::weight_at_most;
  using lk::detail::weight_excess;
  constexpr int points = 100'000;
  for (int i = 0; i <= points; ++i) {
    const float below = -80.0f * static_cast<float>(i) / points;
    const double weight = std::exp(double{below});
    const double excess = weight_at_most(below, 0) / weight;
    REQUIRE((excess > 1 - 1e-4 && excess < weight_excess));
    const double shortfall = below - log_at_least(static_cast<float>(weight));
    REQUIRE((shortfall > -2e-5 && shortfall < 0.06));
  }
  for (const float score : {NAN, removed, -FLT_MAX, -88.0f}) CHECK(weight_at_most(score, 0) == 0);
  for (const float score : {0.0f, 1.0f, INFINITY}) CHECK(weight_at_most(score, 0) == 1);
}

TEST_CASE("a draw within bounds gives the token of the exact cut, also for winners near its edge") {
  constexpr int width = 700;
  constexpr auto drop = lk::crossing::drop;
  const history past{id_table({3, 3, 130, 699})};
  const std::vector<std::vector<stage>> chains{
      {top_p(0.5f)},
      {temperature(3), scale(1.5f), top_p(0.9f, 1, drop), temperature(2)},
      {top_p(0.1f, 40), temperature(4)},
      {presence_penalty(2, past), bitmask(std::vector<std::uint32_t>(width / 32, 0x0f0f'ffff)), top_p(0.3f, 1, drop)}};
  dice random = dice_for(0);
  for (const std::vector<stage>& chain : chains) {
    test_case call{.chain = chain, .seed = random.bits()};
    for (const std::string_view shape : row_shapes()) call.add_row(shape, width, random);
    INFO(call);
    stored_case stored(under_test(), call);
    for (std::uint64_t step = 0; step < 100; ++step) {
      CAPTURE(step);
      stored.noise.step = step;
      REQUIRE(stored.sample_tokens_only().tokens == stored.sample().tokens);
    }
  }
}

}  // namespace llmkit_test
