// The exception for files.
#pragma once

#include <cstddef>
#include <llmkit/core/errors.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace llmkit {

/// A file that cannot be read or written, or does not hold what it should. The message is one line, and names the file.
class file_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

template <class... Pieces>
[[noreturn]] void refuse_file(std::string_view file, const Pieces&... pieces) {
  throw file_error(text_of("llmkit: ", file, ": ", pieces...));
}

/// A file's own text as a message may show it: short, and without bytes that a terminal would act on.
inline std::string excerpt_of(std::string_view text, std::size_t most = 120) {
  std::string shown(text.substr(0, most));
  for (char& c : shown) {
    if (c < ' ' || c > '~') c = '?';
  }
  return text.size() > most ? shown + "..." : shown;
}

}  // namespace detail
}  // namespace llmkit
