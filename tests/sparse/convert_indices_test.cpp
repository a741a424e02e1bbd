// Conversions between lists, pairs and masks.
#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "support/checks.hpp"
#include "support/random_selections.hpp"
#include "support/subset_checks.hpp"

namespace llmkit_test {

TEST_CASE("every form converts into every other") {
  for (int number = 0; number < 300; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    check_random_conversions(under_test(), width, random);
  }
}

TEST_CASE("the complement of a sorted list") {
  arena memory(under_test());
  const auto others = memory.filled<int>(5, unwritten);
  under_test().call(convert_call{lk::from_ids(lk::rows(memory.copy_of<int>({0, 2, 5, -1}), 1, 4), 7),
                                 {.complement = lk::rows(others, 1, 5)}});
  CHECK(memory.read(others) == std::vector{1, 3, 4, 6, -1});
}

TEST_CASE("some row is refused just if the pairs' rows do not ascend") {
  for (int number = 0; number < 300; ++number) {
    dice random = dice_for(number);
    std::vector<int> owners(1 + random.below(6));
    std::vector<int> pairs;
    for (int& owner : owners) {
      owner = random.below(4);  // 3 names no row
      pairs.insert(pairs.end(), {owner, 0});
    }
    arena memory(under_test());
    const auto status = memory.uninitialised<lk::row_status>(3);
    under_test().call(
        convert_call{lk::from_pairs(lk::rows(memory.copy_of(pairs), std::ssize(owners), 2), 3, 1), {.status = status}});
    const auto is_refused = [](lk::row_status flags) { return lk::has(flags, lk::row_status::refused); };
    CAPTURE(number);
    CHECK(std::ranges::any_of(memory.read(status), is_refused) != std::ranges::is_sorted(owners));
  }
}

}  // namespace llmkit_test
