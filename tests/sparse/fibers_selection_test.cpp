// Sparse indexing as a GPU runs it: right by the reference, and the same for any block, split and schedule.
#include <doctest/doctest.h>

#include <vector>

#include "fibers/fiber_backend.hpp"
#include "support/random_cases.hpp"
#include "support/random_selections.hpp"
#include "support/subset_checks.hpp"

namespace llmkit_test {
namespace {

fiber_launch random_launch(dice& random) {
  return {.splits = random.one_of({1, 2, 3, 32}), .schedule = random.bits(), .is_cluster = random.chance(0.5)};
}

void check_on_blocks(const select_case& call, int schedules, dice& random) {
  const std::vector<whole_list> expected = check_selection(*make_small_block(random_launch(random)), call, random);
  for (int number = 0; number < schedules; ++number) {
    const fiber_launch launch = random_launch(random);
    INFO(call, "; ", launch.splits, std::string(launch.is_cluster ? " in a cluster" : " with tickets"), ", schedule ",
         launch.schedule);
    CHECK(whole_lists(*(number % 2 == 0 ? make_full_block : make_small_block)(launch), call, true) == expected);
  }
}

}  // namespace

TEST_CASE("the tour of select, on blocks") {
  dice random = dice_for(0);
  for (const select_case& call : selection_tour()) check_on_blocks(call, 4, random);
}

TEST_CASE("random selections, on blocks") {
  for (int number = 0; number < 300; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    check_on_blocks((number % 3 == 0 ? random_selection : random_counted_selection)(random, width), 1, random);
  }
}

TEST_CASE("the wide engine marks 16-bit scores as it does floats, on blocks") {
  dice random = dice_for(0);
  const select_case call{random_batch_of(dtype::bf16, random, 9001)};
  const auto on = make_small_block(random_launch(random));
  stored_case stored(*on, call.batch);
  const classic_chain chain = lk::temperature(2) | lk::top_k(3000) | lk::top_p(1) | lk::min_p(0);
  stored.chain = chain;
  const std::vector<whole_list> of_halves = whole_lists(stored, call);
  stored.chain = dynamic_chain(chain);
  CHECK(whole_lists(stored, call) == of_halves);
}

TEST_CASE("subsets and conversions, on blocks") {
  for (int number = 0; number < 60; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    check_random_subsets(*make_small_block(random_launch(random)), width, random);
    check_random_conversions(*make_small_block(random_launch(random)), width, random);
  }
}

}  // namespace llmkit_test
