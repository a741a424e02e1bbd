// The command line.
#pragma once

#include <llmkit/core/errors.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct options {
  std::vector<std::string> suites = {};
  std::vector<std::string> only = {};
  std::vector<int> rows = {};
  std::optional<int> width = {};
  std::optional<int> k = {};
  int splits = 0;  ///< 0 leaves it to the library, and so for the next two.
  int threads = 0;
  int shared_kib = 0;
  std::string logits = {};
  std::string results = "results";
  bool in_step = false;
  bool list = false;

  /// For the names of files, so that a trial or another method does not pass for the usual run.
  [[nodiscard]] std::string variant() const {
    using llmkit::detail::text_of;
    return (in_step ? "-in_step" : "") + (splits > 0 ? text_of("-splits_", splits) : "") +
           (threads > 0 ? text_of("-threads_", threads) : "") + (shared_kib > 0 ? text_of("-shared_", shared_kib) : "");
  }

  /// Refuses more rows than `suite` has buffers for.
  [[nodiscard]] std::vector<int> rows_or(const std::vector<int>& usual, int most, std::string_view suite) const {
    for (const int count : rows) {
      if (count <= most) continue;
      llmkit::detail::refuse("--rows has ", count, "; the suite ", suite, " takes at most ", most,
                             " here, and --suite chooses others");
    }
    return rows.empty() ? usual : rows;
  }
};

/// Nothing if it has printed the help.
std::optional<options> parse_options(int argc, const char* const* argv, const std::vector<std::string>& suites);

}  // namespace bench
