// The engine as a GPU runs it: right by the reference, and the same to the bit for any block, split and schedule.
#include <doctest/doctest.h>

#include <array>
#include <llmkit/engine/wide/tuning.hpp>

#include "fibers/fiber_backend.hpp"
#include "support/checks.hpp"
#include "support/engine_tour.hpp"
#include "support/lazy_cases.hpp"
#include "support/random_cases.hpp"

namespace llmkit_test {
namespace {

fiber_launch random_launch(dice& random) {
  return {.splits = random.one_of({1, 1, 2, 3, 1 + random.below(lk::detail::max_splits)}),
          .schedule = random.bits(),
          .is_cluster = random.chance(0.5)};
}

/// A small block is several times as quick to emulate, so it tries more schedules.
void check_on_blocks(const test_case& call, int full_blocks, int small_blocks, dice& random) {
  const results expected = check_against_reference(*make_small_block({.splits = 1, .schedule = random.bits()}), call);
  for (int number = 0; number < full_blocks + small_blocks; ++number) {
    const bool is_full = number < full_blocks;
    const fiber_launch launch = random_launch(random);
    INFO(call, "; ", launch.splits, std::string(is_full ? " full" : " small"), " blocks, cluster ", launch.is_cluster,
         ", schedule ", launch.schedule);
    CHECK(difference(run(*(is_full ? make_full_block : make_small_block)(launch), call), expected) == "");
  }
}

}  // namespace

TEST_CASE("the engine tour, on blocks") {
  dice random = dice_for(0);
  for (const test_case& call : engine_tour()) check_on_blocks(call, 3, 6, random);
}

TEST_CASE("random chains, on blocks") {
  for (int number = 0; number < 360; ++number) {
    dice random = dice_for(number);
    const std::array makers{random_case, random_case_with_every_stage, random_case_with_users_stages};
    test_case call = makers[number % makers.size()](random, random_width(random));
    if (number % makers.size() == 2) call.top = 20;
    check_on_blocks(call, 1, 1, random);
  }
}

TEST_CASE("penalties on the likeliest tokens, on blocks") {
  for (int number = 0; number < 30; ++number) {
    dice random = dice_for(number);
    const lazy_case both = random_lazy_case(random, random.one_of({3000, 17'000}));
    check_on_blocks(number % 3 == 0 ? both.from_counts : both.from_history, 1, 1, random);
  }
}

TEST_CASE("a cluster, a long list and the wide row all draw the same") {
  for (int number = 0; number < 60; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch_of(dtype::f32, random, random.one_of({3000, 9001, 16'384}), 2);
    call.chain = {temperature(random.one_of({0.5f, 1.0f, 3.0f})), top_k(random.one_of({0, 2, 50, 128, 129, 700, 2048})),
                  top_p(random.one_of({1.0f, 1.0f, 0.9f, 0.3f})), min_p(random.one_of({0.0f, 0.0f, 0.01f}))};
    call.top = 5;  // a draw with a top list walks the wide row
    const results alone = check_against_reference(*make_small_block({.schedule = random.bits()}), call);
    CHECK(alone.drawn.tokens == alone.drawn_scores.tokens);
    const fiber_launch launch{.splits = random.one_of({2, 3, 4}), .schedule = random.bits(), .is_cluster = true};
    INFO(call, "; ", launch.splits, " blocks, schedule ", launch.schedule);
    CHECK(difference(run(*make_full_block(launch), call), alone) == "");
  }
}

TEST_CASE("apply in place, on blocks") {
  dice random = dice_for(0);
  for (test_case& call : engine_tour()) {
    call.first_rows.reset();
    call.storage.type = dtype::f32;
    INFO(call);
    for (const auto make : {make_full_block, make_small_block, make_small_block}) {
      const auto on = make(random_launch(random));
      stored_case stored(*on, call);
      const matrix expected = stored.apply(call.storage);
      on->apply(stored.chain, stored.input, stored.input.scores, stored.noise);
      CHECK(difference(stored.scores.read(), expected) == "");
    }
  }
}

}  // namespace llmkit_test
