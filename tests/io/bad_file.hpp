// Checks that a file is refused, and why.
#pragma once

#include <doctest/doctest.h>

#include <llmkit/io/file_error.hpp>
#include <string>

/// The statement throws a `file_error` whose message contains `reason`.
#define CHECK_BAD_FILE(reason, ...)                                                                    \
  CHECK_THROWS_WITH_AS(static_cast<void>(__VA_ARGS__), doctest::Contains(std::string(reason).c_str()), \
                       llmkit::file_error)
