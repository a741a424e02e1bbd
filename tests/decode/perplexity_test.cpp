// Perplexity over padded batches.
#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "support/checks.hpp"
#include "support/perplexity_checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

/// A row on which each of the first `likely` of eight ids has the same chance.
std::vector<float> one_in(int likely) {
  std::vector<float> row(likely, 3);
  row.resize(8, -INFINITY);
  return row;
}

}  // namespace

TEST_CASE("random batches match the definition") {
  for (int number = 0; number < 120; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random.one_of({1, 50, 1000, 50'257});
    const int length = width > 50 ? random.one_of({2, 5}) : 300;
    check_perplexity(under_test(), random_perplexity_case(random, random.one_of({1, 3}), length, width));
  }
}

TEST_CASE("neither a first token nor padding is predicted, on either side") {
  const matrix rows{one_in(1), one_in(2), one_in(8), one_in(1)};
  const auto perplexity_with = [&](const token_list& labels, const std::vector<token_list>& mask) {
    return sum_of(under_test(), {rows, {labels}, mask}).perplexity();
  };
  CHECK(perplexity_with({0, 0, 0, 0}, {{0, 1, 1, 1}}) == doctest::Approx(4));
  CHECK(perplexity_with({0, 0, 0, 0}, {{1, 1, 1, 0}}) == doctest::Approx(std::sqrt(2)));
  CHECK(perplexity_with({0, -100, -100, 0}, {}) == doctest::Approx(8));
}

TEST_CASE("batches add up in double") {
  const lk::perplexity_sum before{.loss = 1e12, .tokens = std::int64_t{1} << 40};
  const lk::perplexity_sum sum = sum_of(under_test(), {{one_in(2)}, {{0, 1}}}, before);
  CHECK(std::abs(sum.loss - before.loss - std::log(2)) < 1e-3);
  CHECK(sum.tokens == before.tokens + 1);
}

TEST_CASE("no fault in the input hides behind a sound figure") {
  CHECK(std::isnan(sum_of(under_test(), {{{1, NAN}}, {{0, 0}}}).perplexity()));
  CHECK(sum_of(under_test(), {{one_in(2)}, {{0, 5}}}).perplexity() == INFINITY);
  const perplexity_case bad{.logits = matrix(4, one_in(8)), .labels = {{0, 8, -1, 1L << 32, 0}}, .wide = true};
  CHECK_REFUSED("3 of the labels", (void)sum_of(under_test(), bad).perplexity());
  CHECK_REFUSED("no token was predicted", (void)sum_of(under_test(), {{one_in(2)}, {{0}}}).perplexity());
}

}  // namespace llmkit_test
