// Whether subsets are those of the noise, and whether they are uniform.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "support/checks.hpp"
#include "support/chi_square.hpp"
#include "support/random_selections.hpp"
#include "support/subset_checks.hpp"

namespace llmkit_test {

TEST_CASE("a subset has the ids with the least noise, in every form") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    check_random_subsets(under_test(), width, random);
  }
}

TEST_CASE("all 56 subsets of 3 in 8 are equally likely") {
  constexpr int draws = 56 * 400;
  std::map<ids, int> seen;
  for (const whole_list& each : draw_subsets(under_test(), {draws, 8, 3}, {dice_for(0).bits()})) ++seen[each.listed];
  REQUIRE(seen.size() == 56);
  double chi_square = 0;
  for (const auto& [subset, count] : seen) chi_square += std::pow(count - 400.0, 2) / 400;
  CHECK(deviations(chi_square, 55) < deviations_allowed);
}

TEST_CASE("every id of a wide row is equally likely") {
  constexpr int draws = 600;
  for (const lk::subset_shape shape : {lk::subset_shape{draws, 1000, 50}, {draws, 9001, 3000}}) {
    std::vector<int> counts(shape.width);
    for (const whole_list& each : draw_subsets(under_test(), shape, {dice_for(1).bits()})) {
      for (const std::int64_t id : each.listed) ++counts.at(id);
    }
    const auto width = static_cast<double>(shape.width);
    const double share = static_cast<double>(shape.size) / width;
    double chi_square = 0;
    for (const int count : counts) chi_square += std::pow(count - draws * share, 2) / (draws * share * (1 - share));
    CHECK(deviations(chi_square * (width - 1) / width, width - 1) < deviations_allowed);
  }
}

TEST_CASE("a larger subset holds a smaller one, and a row with its own seed ignores its place") {
  arena memory(under_test());
  const lk::rng noise{.seed = lk::per_row(memory.copy_of<std::int64_t>({5, 6, 5}))};
  const std::vector<whole_list> small = draw_subsets(under_test(), {3, 40'000, 1024}, noise);
  const std::vector<whole_list> large = draw_subsets(under_test(), {3, 40'000, 9216}, noise);
  CHECK(std::ranges::includes(large[1].listed, small[1].listed));
  CHECK(small[0] == small[2]);
  CHECK(small[0] != small[1]);
}

}  // namespace llmkit_test
