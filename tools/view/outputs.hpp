// Where exports go.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "options.hpp"

namespace llmkit_view {

/// Throws `usage_error` if an export would replace a profile, or mix with another output.
void check_outputs(const options& chosen);

void write_output(const std::string& file, std::string_view text, std::ostream& standard_output);

}  // namespace llmkit_view
