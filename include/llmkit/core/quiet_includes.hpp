// Two macros that go around the includes of each public header. g++'s -Wshadow would otherwise report a parameter of
// llmkit when a user has a global of the same name, such as `stream`. llmkit's own builds keep the warning.
#pragma once

#include <llmkit/core/cxx20.hpp>

// libcu++ comes before the pair. In CUDA 13.0 it has one `diagnostic push` too many, which inside it would leave the
// warning off in the user's code.
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/mdspan>
#include <cuda/std/span>

#if defined(__GNUC__) && !defined(LLMKIT_DETAIL_KEEP_WARNINGS)
#define LLMKIT_DETAIL_BEGIN_INCLUDES _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"")
#define LLMKIT_DETAIL_END_INCLUDES _Pragma("GCC diagnostic pop")
#else
#define LLMKIT_DETAIL_BEGIN_INCLUDES
#define LLMKIT_DETAIL_END_INCLUDES
#endif
