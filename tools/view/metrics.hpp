// Stored and derived metrics, by name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profile.hpp"
#include "utilisation.hpp"

namespace llmkit_view {

/// How the values of different frames relate.
enum class column_kind : std::uint8_t { inclusive, exclusive, ratio };

struct column {
  std::string title = {};
  column_kind kind = column_kind::ratio;
  std::vector<cell> cells = {};
};

/// A cell for each frame. Throws `usage_error` for an unknown name, and `file_error` if the profile lacks its sources.
column metric_column(const profile& source, std::string_view name, notes& caveats);

/// The time, and the rates of the work that the profile declares.
std::vector<std::string> default_metrics(const profile& source);

/// What `--list` prints.
std::string list_metrics(const profile& source);

}  // namespace llmkit_view
