// The demo's command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace demo {

enum class processor { automatic, cpu, gpu };

struct options {
  std::optional<std::filesystem::path> file;  ///< Left out for the GPT-2 sample.
  std::string chain;                          ///< As text, from `--chain` or from the stages' own options.
  std::vector<int> history;
  std::vector<int> ids;
  std::vector<int> ends;
  std::vector<float> values;
  processor on = processor::automatic;
  std::uint64_t seed = 42;
  int draws = 8;
  int rows_shown = 8;
  int entries_shown = 8;
  bool help = false;
};

/// The text of `--help`.
std::string_view usage();

/// Throws `std::invalid_argument`, naming the argument at fault.
options parse_options(std::span<const std::string_view> arguments);

}  // namespace demo
