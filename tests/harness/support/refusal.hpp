// Checks that a call is refused, and why.
#pragma once

#include <doctest/doctest.h>

#include <llmkit/core/errors.hpp>

/// The statement throws a `usage_error` whose message contains `reason`.
#define CHECK_REFUSED(reason, ...) \
  CHECK_THROWS_WITH_AS(static_cast<void>(__VA_ARGS__), doctest::Contains(reason), llmkit::usage_error)
