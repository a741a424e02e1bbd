// The version of llmkit. CMake reads it from here.
#pragma once

#include <llmkit/core/cxx20.hpp>

// NOLINTBEGIN(modernize-macro-to-enum): they are for the preprocessor
#define LLMKIT_VERSION_MAJOR 0
#define LLMKIT_VERSION_MINOR 2
#define LLMKIT_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// For comparisons: version 1.2.3 is 10203.
#define LLMKIT_VERSION (LLMKIT_VERSION_MAJOR * 10000 + LLMKIT_VERSION_MINOR * 100 + LLMKIT_VERSION_PATCH)
