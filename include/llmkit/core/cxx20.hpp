// Stops an older standard with one error. A missing file ends the compilation, which #error does not.
#pragma once

#if __cplusplus <= 201703L
#include <llmkit needs C++20, so compile with -std=c++20>
#endif
