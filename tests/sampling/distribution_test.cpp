// Whether the counts of many draws follow the softmax. Nothing here knows how the noise is made.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/chi_square.hpp"
#include "support/chooser.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

/// How often each id is drawn from the rows of `call`, over `steps` steps.
std::vector<int> count_draws(const test_case& call, int steps) {
  stored_case stored(under_test(), call);
  const auto tokens = stored.memory.filled<int>(call.rows.size() * steps, unwritten);
  for (int step = 0; step < steps; ++step) {
    under_test().sample(stored.chain, stored.input, {.seed = stored.noise.seed, .step = step},
                        {.tokens = tokens.subspan(call.rows.size() * step)});
  }
  std::vector<int> counts(call.rows[0].size());
  for (const int token : stored.memory.read(tokens)) ++counts.at(token);
  return counts;
}

}  // namespace

TEST_CASE("counts pass a chi-square test that a skewed sampler fails") {
  constexpr int rows = 500;
  constexpr int steps = 50;
  dice random = dice_for(0);
  test_case call{.rows = matrix(rows, make_row("flat", 700, random)), .seed = random.bits()};
  SUBCASE("with no cut") {}
  SUBCASE("on a shortlist") { call.chain = {top_k(60), top_p(0.95f)}; }
  SUBCASE("after a large k") { call.chain = {top_k(300)}; }
  SUBCASE("after a mass cut on the wide row") { call.chain = {temperature(2), top_p(0.7f)}; }
  SUBCASE("after a threshold") { call.chain = {min_p(0.002f)}; }
  SUBCASE("in a band") { call.chain = {typical(0.8f)}; }
  SUBCASE("among touched ids and under a mask") {
    const history past{periodic_text(400, 400, 0, random, [&] { return random.below(700); })};
    call.chain = {frequency_penalty(-0.5f, past), bitmask(std::vector<std::uint32_t>(20, 0x7777'7777))};
  }
  SUBCASE("with consecutive seeds, one for each row") {
    std::vector<std::uint64_t> seeds(rows);
    std::iota(seeds.begin(), seeds.end(), random.below(1000));
    call.seed = per_row(seeds);
  }
  const reference::row expected = call.expected(0, under_test().has_fast_math());
  CHECK(misfit(count_draws(call, steps), expected) < deviations_allowed);

  call.chain.push_back(temperature(1.2f));
  CHECK(misfit(count_draws(call, steps), expected) > deviations_allowed);
}

TEST_CASE("equal scores are drawn equally often, at every place in a tile") {
  const test_case call{.rows = matrix(500, std::vector<float>(300, 1e30f)), .seed = dice_for(0).bits()};
  CHECK(misfit(count_draws(call, 100), call.expected(0, false)) < deviations_allowed);
}

// Noise with too few bits, or a running sum in float, never reaches entries that are this unlikely.
TEST_CASE("a far tail wins its share of the draws") {
  constexpr int tail = 1 << 18;
  constexpr int rows = 8;
  constexpr int steps = 3000;
  std::vector<float> row(1 + tail, -18);
  row[0] = 0;
  const test_case call{.rows = matrix(rows, row), .seed = dice_for(0).bits()};

  const double odds = tail * std::exp(-18.0);
  const double expected = rows * steps * odds / (1 + odds);  // 0.398% of them
  const int wins = rows * steps - count_draws(call, steps)[0];
  CAPTURE(wins);
  CHECK(std::abs(wins - expected) < deviations_allowed * std::sqrt(expected));
}

}  // namespace llmkit_test
