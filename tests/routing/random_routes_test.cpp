// `route` against the reference.
#include "support/random_routes.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "support/random_cases.hpp"

namespace llmkit_test {

TEST_CASE("random routers match the reference") {
  CHECK(check_random_routes(under_test(), 1500, random_router).decided_share() > 0.8);
}

TEST_CASE("route matches the reference with every stage") {
  CHECK(check_random_routes(under_test(), 700, random_route_with_every_stage).decided_share() > 0.8);
}

TEST_CASE("the tour of route matches the reference") {
  for (const route_case& call : route_tour()) check_against_reference(under_test(), call);
}

TEST_CASE("every number of experts takes every size of group") {
  dice random = dice_for(0);
  tally count;
  for (int experts = 1; experts <= 1030; experts += experts < 140 || experts > 1000 ? 1 : 1 + random.below(12)) {
    route_case call;
    call.batch.add_row("flat", experts, random);
    for (int groups = 2; groups <= std::min(experts, lk::max_groups); ++groups) {
      if (experts % groups != 0) continue;
      const int keep = groups / 2;
      call.k = std::min(experts / groups * keep, lk::max_top);
      call.batch.chain = {best_groups({groups, keep, 1 + random.below(3)})};
      check_against_reference(under_test(), call, &count);
    }
  }
  CHECK(count.decided_share() > 0.95);
}

TEST_CASE("a static router gives the bits of the dynamic one, for each type of logits") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    const test_case batch = random_batch(random, v3_experts);
    stored_case stored(under_test(), batch);
    std::vector<float> values(v3_experts);
    for (float& value : values) value = static_cast<float>(0.2 * random.normal());
    const lk::group_choice groups{random.one_of({4, 8, 64}), random.one_of({1, 4}), random.one_of({1, 2, 3}),
                                  random.chance(0.3)};
    const int k = 1 + random.below(std::min(40, v3_experts / groups.groups * groups.keep));
    const router_chain router =
        lk::sigmoid() | lk::choose_by(lk::bias(stored.memory.copy_of(values)) | lk::top_groups(groups) | lk::top_k(k)) |
        lk::normalize() | lk::scale(2.5f);
    INFO(batch, "; case ", number);
    stored.chain = router;
    const routed of_static = route(stored, k);
    stored.chain = dynamic_chain(router);
    CHECK(difference(route(stored, k), of_static) == "");
  }
}

TEST_CASE("a token's experts do not depend on its batch") {
  for (int number = 0; number < 20; ++number) {
    dice random = dice_for(number);
    route_case call{{.chain = {softmax(), best_groups({4, 2}), top_k(6), normalize()}}, 6};
    const int experts = random.one_of({16, 256, 1024, 2048, 4096});
    for (int row = 0; row < 37; ++row) call.batch.add_row(random.one_of({"flat", "with NaN", "dead"}), experts, random);
    const routed all = route(under_test(), call);
    const int row = random.below(call.batch.count());
    call.batch.rows = {call.batch.rows[row]};
    CHECK(difference(route(under_test(), call), {{all.ids[row]}, {all.weights[row]}, {all.status[row]}}) == "");
  }
}

}  // namespace llmkit_test
