// The narrow engine, with the stages that routers seldom have.
#include <doctest/doctest.h>

#include "support/random_routes.hpp"

namespace llmkit_test {

TEST_CASE("the narrow engine matches the reference with every stage, and with users'") {
  CHECK(check_random_routes(under_test(), 2500, random_narrow_route).decided_share() > 0.8);
}

}  // namespace llmkit_test
