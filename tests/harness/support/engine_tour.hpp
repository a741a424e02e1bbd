// A few cases that between them reach every path of the engine, for runs that are too slow for many.
#pragma once

#include <vector>

#include "support/test_case.hpp"

namespace llmkit_test {

std::vector<test_case> engine_tour();

}  // namespace llmkit_test
