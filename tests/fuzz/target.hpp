// What the fuzz targets share.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <source_location>
#include <string_view>

namespace llmkit_test {

/// Each target defines it. Any exception that leaves it is a finding.
void try_input(std::string_view input);

inline void require(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: this does not hold\n", where.file_name(), where.line());
  std::abort();
}

/// Whatever the input, a message must be fit for a log: one short line of printable ASCII.
inline void check_message(const std::exception& error) {
  const std::string_view message = error.what();
  require(message.size() < 1000);
  require(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; }));
}

}  // namespace llmkit_test
