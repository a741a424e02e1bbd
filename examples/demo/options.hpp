// The demo's command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <llmkit/llmkit.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace demo {

enum class processor { automatic, cpu, gpu };

struct options {
  std::optional<std::filesystem::path> file;  ///< Left out for the GPT-2 sample.
  llmkit::dynamic_chain chain;
  std::string chain_text;  ///< The chain as it would be written in code.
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
