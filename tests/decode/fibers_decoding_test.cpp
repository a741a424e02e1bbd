// The decode loop's operations as a GPU runs them: right, and the same for any block, split and schedule.
#include <doctest/doctest.h>

#include "fibers/fiber_backend.hpp"
#include "support/draft_checks.hpp"
#include "support/perplexity_checks.hpp"

namespace llmkit_test {
namespace {

fiber_launch any_launch(dice& random) {
  return {.splits = random.one_of({1, 2, 5}), .schedule = random.bits(), .is_cluster = random.chance(0.5)};
}

}  // namespace

TEST_CASE("drafts, on blocks") {
  for (int number = 0; number < 60; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const auto small = make_small_block(any_launch(random));
    const auto full = make_full_block(any_launch(random));
    draft_case call = random_drafts(*small, random, random.one_of({30, 700, 9001}));
    CHECK(verify(*full, call) == decode_plainly(*small, call));
    add_draft_logits(call, random);
    CHECK(verify(*full, call) == check_rejection(*small, call));
  }
}

TEST_CASE("advancing, pad masks and perplexity, on blocks") {
  for (int number = 0; number < 30; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const auto on = make_small_block(any_launch(random));
    check_random_advances(*on, 5, random);
    check_random_pad_mask(*on, random.one_of({1, 11}), random.one_of({33, 4100}), random);
    const bool is_long = number % 10 == 0;
    const perplexity_case call = random_perplexity_case(random, 2, is_long ? 200 : 4, is_long ? 20 : 3001);
    CHECK(check_perplexity(*on, call).loss == sum_of(*make_full_block(any_launch(random)), call).loss);
  }
}

}  // namespace llmkit_test
