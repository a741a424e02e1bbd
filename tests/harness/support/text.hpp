// Messages for failures.
#pragma once

#include <sstream>
#include <string>

namespace llmkit_test {

/// Joins whatever can be streamed, with enough digits to tell any two floats apart.
template <class... Pieces>
std::string text(const Pieces&... pieces) {
  std::ostringstream out;
  out.precision(9);
  (out << ... << pieces);
  return out.str();
}

}  // namespace llmkit_test
