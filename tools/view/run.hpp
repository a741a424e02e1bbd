// The whole program, on any streams.
#pragma once

#include <ostream>
#include <span>

namespace llmkit_view {

/// Returns the exit status. `arguments` begins with the program's name.
int run(std::span<const char* const> arguments, std::ostream& out, std::ostream& errors);

}  // namespace llmkit_view
