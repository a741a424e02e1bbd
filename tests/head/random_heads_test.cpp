// A draw from hidden states against the draw from all their logits.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "head/harness/head_cases.hpp"
#include "support/random_cases.hpp"

namespace llmkit_test {
namespace {

test_case with_core_stages(test_case batch, dice& random) {
  add_random_stages(batch, random.one_of({0, 1, 1, 2, 2, 3, 4}), random);
  return batch;
}

}  // namespace

TEST_CASE("what servers run draws from a head as from its logits, and seldom needs them all") {
  CHECK(check_random_heads(under_test(), 20, 20, 20'000, with_serving_stages) < 0.15);
}

TEST_CASE("chains of core stages with any values draw from a head as from its logits") {
  CHECK(check_random_heads(under_test(), 15, 20, 20'000, with_core_stages, 100) < 0.5);
}

TEST_CASE("chains of every stage draw from a head as from its logits") {
  CHECK(check_random_heads(under_test(), 15, 20, 10'000, with_every_stage, 200) < 0.9);
}

TEST_CASE("every logit of a head lies within its bounds") {
  for (int number = 0; number < 12; ++number) {
    dice random = dice_for(number);
    const int depth = random.one_of({3, 64, 960, 4096, lk::max_depth});
    const head_case source = random_head(random, 100 + random.below(30), depth, random.one_of({1, 7, 33}));
    const stored_head stored(under_test(), source);
    test_case call = stored.batch(random);
    call.first_rows = {};
    call.chain = {top_k(20)};  // for which so small a row is rescored whole, and each logit is compared with its bounds
    INFO(source.traits, "depth ", depth);
    const draws drawn = stored_case(*stored.head, call).sample();
    CHECK(std::ranges::count(drawn.status, lk::row_status::ok) == call.count());
    stored.check(call);
  }
}

TEST_CASE("a head's logits are the products, and the same in every batch and layout") {
  for (int number = 0; number < 12; ++number) {
    dice random = dice_for(number);
    head_case source = random_head(random, 1 + random.below(200), random.one_of({1, 8, 100, 256, 1032}), 11);
    const matrix logits = stored_head(under_test(), source).batch(random).rows;
    for (int row = 0; row < source.count(); ++row) {
      for (int token = 0; token < source.vocab(); ++token) {
        const dtype of_bias = source.of_weights.type == dtype::bf16 ? dtype::bf16 : dtype::f32;
        double sum = source.bias.empty() ? 0 : round_to(of_bias, source.bias[token]);
        double magnitudes = std::abs(sum);
        for (std::size_t i = 0; i < source.hidden[row].size(); ++i) {
          const double term = double{round_to(source.of_weights.type, source.weights[token][i])} *
                              round_to(source.of_hidden.type, source.hidden[row][i]);
          sum += term;
          magnitudes += std::abs(term);
        }
        REQUIRE((logits[row][token] == sum || std::abs(logits[row][token] - sum) <= 2e-6 * magnitudes));
      }
    }
    source.hidden = {source.hidden.back()};
    source.of_weights.offset = 1 - std::min(source.of_weights.offset, 1);
    CHECK(difference(stored_head(under_test(), source).batch(random).rows, {logits.back()}) == "");
  }
}

TEST_CASE("the usual chains rescore few logits of a peaked row") {
  dice random = dice_for(0);
  const head_case source = plain_head(random, 40'000, 32, 40, 5);
  const stored_head stored(under_test(), source);
  test_case call = stored.batch(random);
  call.first_rows = {};
  for (const std::vector<stage>& chain : {std::vector{temperature(0)},
                                          {temperature(1)},
                                          {temperature(0.8f), top_k(50), top_p(0.9f)},
                                          {temperature(0.8f), min_p(0.05f)},
                                          {temperature(0.6f), top_p(0.9f)},
                                          {top_k(40'000), top_p(0.9f), min_p(0.05f), temperature(0.6f)}}) {
    call.chain = chain;
    const std::vector<int> rescored = stored.check(call);
    INFO(call);
    CHECK(std::ranges::count_if(rescored, [](int count) { return count > 1000; }) <= 2);
    CHECK(std::ranges::min(rescored) > 0);
  }
}

TEST_CASE("a row that the first candidates do not settle is refined") {
  dice random = dice_for(0);
  head_case source = plain_head(random, 30'000, 32, 3);
  for (int token = 0; token < 30'000; token += 10) {  // near ties, far above the rest in every row
    for (float& weight : source.weights[token]) weight *= 1e-2f;
    source.weights[token][0] = 3;
  }
  for (auto& state : source.hidden) state[0] = 8;
  const stored_head stored(under_test(), source);
  test_case call = stored.batch(random);
  call.first_rows = {};
  for (const stage& cut : {temperature(0), top_k(50), top_p(0.5f)}) {
    call.chain = {cut};
    for (const int count : stored.check(call)) CHECK((count > 1000 && count <= 8192));
  }
}

}  // namespace llmkit_test
