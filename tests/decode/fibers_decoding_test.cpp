// The decode loop's operations as a GPU runs them: right, and the same for any block, split and schedule.
#include <doctest/doctest.h>

#include "fibers/fiber_backend.hpp"
#include "support/perplexity_checks.hpp"
#include "support/random_drafts.hpp"

namespace llmkit_test {
namespace {

fiber_launch any_launch(dice& random, bool at_once = true) {
  return {.splits = random.one_of({1, 2, 5}),
          .schedule = random.bits(),
          .is_cluster = random.chance(0.5),
          .has_spare_scratch = at_once};
}

}  // namespace

TEST_CASE("drafts, on blocks, in turn and at once") {
  for (int number = 0; number < 60; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const auto small = make_small_block(any_launch(random, /*at_once=*/number % 4 == 0));
    const auto full = make_full_block(any_launch(random, /*at_once=*/number % 4 != 0));
    draft_case call = random_drafts(*small, random, random.one_of({30, 700, 9001}));
    call.is_dynamic = true;
    call.is_ragged = random.chance(0.3);
    CHECK(verify(*full, call) == decode_plainly(*small, call));
    add_draft_logits(call, random);
    CHECK(verify(*full, call) == check_rejection(*small, call));
    if (number % 2 == 0) add_drafter(call, random);
    const draft_case scattered = number % 3 == 1 ? add_draft_vocabulary(call, random) : call;
    CHECK(verify(*full, call) == verify(*small, call.drafter ? call : scattered));
  }
}

TEST_CASE("a block that finds an id twice in a draft's vocabulary makes every row refused") {
  dice random = dice_for(0);
  const verdicts got = verify(*make_small_block(any_launch(random)), {.loop = {.sequences = {{}, {}}},
                                                                      .logits = matrix(4, std::vector<float>(9001)),
                                                                      .drafts = {1, -1},
                                                                      .draft_logits = matrix(2, {0, 0, 0}),
                                                                      .target_ids = {9000, 1, 9000},
                                                                      .is_dynamic = true});
  CHECK(got.next == token_list(2, lk::dead_token));
}

TEST_CASE("a drafted token is counted only after every warp has judged it") {
  for (int number = 0; number < 20; ++number) {
    dice random = dice_for(number);
    // With its count, the token would be rejected more often than not.
    const draft_case call{.loop = {.sequences = {{}}},
                          .logits = matrix(2, std::vector<float>(700)),
                          .drafts = {1},
                          .draft_logits = {std::vector<float>(700)},
                          .seed = random.bits(),
                          .has_counts = true};
    CHECK(verify(*make_small_block(any_launch(random, /*at_once=*/false)), call).accepted == token_list{1});
  }
}

TEST_CASE("a tree, on blocks, in turn and at once") {
  for (int number = 0; number < 40; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const auto small = make_small_block(any_launch(random));
    const auto on = (number % 2 == 0 ? make_small_block : make_full_block)(any_launch(random, number % 5 != 0));
    draft_case call = random_tree(*small, random, random.one_of({30, 700}), /*most_nodes=*/number % 2 == 0 ? 70 : 9);
    call.is_dynamic = true;
    call.is_ragged = random.chance(0.3);
    CHECK(verify(*on, call) == decode_plainly(*small, call));
  }
}

TEST_CASE("block verification, on blocks") {
  for (int number = 0; number < 30; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const auto small = make_small_block(any_launch(random));
    const draft_case call = random_block(*small, random, random.one_of({30, 700, 9001}));
    CHECK(verify(*make_full_block(any_launch(random)), call) == check_rejection(*small, call));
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
