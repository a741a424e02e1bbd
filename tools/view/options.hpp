// The command line.
#pragma once

#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "filter.hpp"
#include "frame_name.hpp"

namespace llmkit_view {

struct options {
  std::string file = {};
  bool list = false;
  std::vector<std::string> metrics = {};
  filters wanted = {};
  name_format format = name_format::full;
  bool ranking = false;
  std::optional<std::string> baseline = {};
  std::optional<std::string> csv = {};
  std::optional<std::string> html = {};
};

/// Nothing if it has printed the help or the version. Throws `usage_error`.
std::optional<options> parse_options(std::span<const char* const> arguments, std::ostream& out);

}  // namespace llmkit_view
