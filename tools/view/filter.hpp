// Chooses the rows to show. No filter changes a value.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "table.hpp"

namespace llmkit_view {

inline constexpr std::size_t max_pattern_bytes = 4096;

struct filters {
  std::optional<std::string> include = {};
  std::optional<std::string> exclude = {};
  std::optional<double> threshold = {};
  std::optional<int> levels = {};
};

/// In the order of the members. Throws `usage_error` for a bad pattern, and if no row is left.
void apply_filters(table& shown, const filters& wanted);

}  // namespace llmkit_view
