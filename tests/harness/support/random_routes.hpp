// Random calls of `route`.
#pragma once

#include <vector>

#include "support/dice.hpp"
#include "support/route_checks.hpp"

namespace llmkit_test {

/// A chain as models have them, as a `dynamic_chain`; mostly on narrow rows.
route_case random_router(dice& random);

/// Any stages, as a `dynamic_chain`. Most take the wide engine.
route_case random_route_with_every_stage(dice& random);

/// Any stages that the narrow engine runs, users' too, as a `narrow_chain`.
route_case random_narrow_route(dice& random);
route_case random_narrow_route_among(int experts, dice& random);

/// A few cases that between them reach every path of `route`, for runs that are too slow for many.
std::vector<route_case> route_tour();

}  // namespace llmkit_test
