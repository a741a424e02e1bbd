// The narrow engine, with the stages that routers seldom have.
#include <doctest/doctest.h>

#include "support/random_routes.hpp"

namespace llmkit_test {

TEST_CASE("the narrow engine matches the reference with every stage, and with users'") {
  // Fast math changes only arithmetic, so only the smallest kernel is compiled with it.
  const auto make = [](dice& random) {
    return under_test().has_fast_math() ? random_narrow_route_among(few_experts, random) : random_narrow_route(random);
  };
  CHECK(check_random_routes(under_test(), 2500, make).decided_share() > 0.8);
}

}  // namespace llmkit_test
