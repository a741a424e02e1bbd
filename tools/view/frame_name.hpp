// How a frame's name is shown.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace llmkit_view {

enum class name_format : std::uint8_t { full, file_function_line, function_line, file_function };

/// Demangles C++ names, and shortens `file:function@line` and `file:line@function`. Other names stay whole.
std::string format_name(std::string_view name, name_format format);

}  // namespace llmkit_view
