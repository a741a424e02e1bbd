// A profile as it was read.
#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <llmkit/profile/format.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace llmkit_view {

inline constexpr std::size_t max_profile_bytes = std::size_t{512} << 20;
inline constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

using device = llmkit::detail::device_description;

/// A number, a text or nothing.
struct cell {
  double number = no_number;
  std::string text = {};
};

struct frame {
  std::string name = {};
  std::size_t parent = 0;  ///< The root is its own.
  int depth = 0;
  std::optional<std::size_t> runs_on = {};  ///< Among the profile's devices.
};

struct stored_metric {
  std::string key = {};  ///< As in the file: "time (ns)".
  bool inclusive = false;
  std::vector<std::pair<std::size_t, cell>> own = {};  ///< By frame, for those that have it.
};

struct profile {
  std::string file = {};
  std::vector<frame> frames = {};  ///< Depth first, from the root.
  std::vector<stored_metric> metrics = {};
  std::vector<device> devices = {};
};

/// Both leave out Proton's own scopes and frames that hold nothing, and throw `file_error`.
profile parse_profile(std::string_view text, std::string_view file);
profile read_profile(const std::filesystem::path& path);

}  // namespace llmkit_view
