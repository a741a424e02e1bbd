// Routing and grouping as a GPU runs them: right by the reference, and the same to the bit for any schedule.
#include <doctest/doctest.h>

#include <array>
#include <vector>

#include "fibers/fiber_backend.hpp"
#include "support/group_checks.hpp"
#include "support/random_cases.hpp"
#include "support/random_routes.hpp"

namespace llmkit_test {
namespace {

void check_on_blocks(const route_case& call, int schedules, dice& random) {
  const routed expected = check_against_reference(*make_small_block({.schedule = random.bits()}), call);
  for (int number = 0; number < schedules; ++number) {
    const fiber_launch launch{.splits = 1 + number % 3, .schedule = random.bits(), .is_cluster = random.chance(0.5)};
    INFO(call.batch, "; schedule ", launch.schedule);
    CHECK(difference(route(*(number == 1 ? make_full_block : make_small_block)(launch), call), expected) == "");
  }
}

}  // namespace

TEST_CASE("the tour of route, on blocks") {
  dice random = dice_for(0);
  for (const route_case& call : route_tour()) check_on_blocks(call, 6, random);
}

TEST_CASE("random routes, on blocks") {
  for (int number = 0; number < 900; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const std::array makers{random_router, random_narrow_route, random_router, random_narrow_route,
                            random_route_with_every_stage};
    check_on_blocks(makers[number % makers.size()](random), 1, random);
  }
}

TEST_CASE("a static router on rows that fill its kernel gives the bits of the dynamic one, on blocks") {
  for (int number = 0; number < 40; ++number) {
    dice random = dice_for(number);
    const test_case batch = random_batch_of(dtype::f32, random, v3_experts);
    const auto on = make_small_block({.schedule = random.bits()});
    stored_case stored(*on, batch);
    std::vector<float> bias(v3_experts);
    for (float& value : bias) value = static_cast<float>(0.2 * random.normal());
    const router_chain router = lk::routers::deepseek_v3(stored.memory.copy_of(bias));
    INFO(batch, "; case ", number);
    stored.chain = router;
    const routed of_static = route(stored, 8);
    stored.chain = dynamic_chain(router);
    CHECK(difference(route(stored, 8), of_static) == "");
  }
}

TEST_CASE("groupings, on blocks") {
  dice random = dice_for(0);
  for (const group_case& call : grouping_tour()) check_grouping(*make_small_block({.schedule = random.bits()}), call);
  for (int number = 0; number < 60; ++number) {
    const group_case call = random_grouping(random, number % 20 == 0 ? 100'000 : 6000);
    check_grouping(*make_small_block({.schedule = random.bits()}), call);
  }
}

}  // namespace llmkit_test
