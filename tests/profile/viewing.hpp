// Writes profiles, and runs the viewer on them.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "support/temporary_folder.hpp"

namespace llmkit_test {

using words = std::vector<std::string>;

/// A frame's JSON. `name` is escaped already, and `metrics` has no braces.
std::string node(std::string_view name, std::string_view metrics, const words& children = {});

/// The metrics of a kernel that runs once on device `id`, with `more` after them.
std::string kernel(double nanoseconds, std::string_view more = "", std::string_view id = "0");

/// Device 0 moves 1e12 bytes a second, and does 624e12 flops of 8 bits. Device 1 moves 2e12, with unknown flops.
std::string profile_of(const words& frames, std::string_view root_metrics = "");

struct outcome {
  int status;
  std::string out;
  std::string errors;

  [[nodiscard]] bool warns(std::string_view text) const { return errors.find(text) != std::string::npos; }

  /// The printed tree without its titles and lines: "1.000 2.000 name".
  [[nodiscard]] words rows() const;

  /// The last word of each row, with spaces between.
  [[nodiscard]] std::string names() const;
};

outcome run_viewer(const words& arguments);
outcome view(std::string_view json, words flags = {});

/// It failed with one line that contains `reason`, and printed nothing else.
void check_refusal(const outcome& result, std::string_view reason);

std::string contents_of(const std::filesystem::path& file);

}  // namespace llmkit_test
