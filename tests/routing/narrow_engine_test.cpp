// The narrow engine, with the stages that routers seldom have.
#include <doctest/doctest.h>

#include <algorithm>

#include "support/one_row.hpp"
#include "support/random_routes.hpp"

namespace llmkit_test {

TEST_CASE("the narrow engine matches the reference with every stage, and with users'") {
  // Fast math changes only arithmetic, so only the smallest kernel is compiled with it.
  const auto make = [](dice& random) {
    return under_test().has_fast_math() ? random_narrow_route_among(few_experts, random) : random_narrow_route(random);
  };
  CHECK(check_random_routes(under_test(), 2500, make).decided_share() > 0.8);
}

TEST_CASE("on the narrow engine, a sum whose parts overflow with opposite signs is still right") {
  dice random = dice_for(0);
  matrix rows(20, scores(few_experts, -3e38f));
  for (scores& row : rows) {
    std::fill_n(row.begin(), few_experts / 2 - 1, 3e38f);
    random.shuffle(row);
  }
  const test_case batch{.rows = rows, .chain = {clamped_normalize(2), top_k(1)}, .as_narrow_chain = true};
  CHECK(check_against_reference(under_test(), route_case{batch, 1}).weights == matrix(20, {1.5e38f}));
}

TEST_CASE("on the narrow engine, typical keeps min_keep entries where its mass takes fewer") {
  // In units of ln 2, the surprises are 2, 1, 4, 3 and 4, and the entropy is 1.875.
  scores row = logs_of({0.25f, 0.5f, 0.0625f, 0.125f, 0.0625f});
  row.resize(few_experts, -inf);
  const test_case batch{
      .rows = matrix(3, row), .chain = {typical(0.2f, per_row<int>({1, 2, 3})), softmax()}, .as_narrow_chain = true};
  const matrix weights = check_against_reference(under_test(), route_case{batch, 4}).weights;
  CHECK(are_close(weights[0], {1, 0, 0, 0}));
  CHECK(are_close(weights[1], {2 / 3.0f, 1 / 3.0f, 0, 0}));
  CHECK(are_close(weights[2], {4 / 7.0f, 2 / 7.0f, 1 / 7.0f, 0}));
}

}  // namespace llmkit_test
