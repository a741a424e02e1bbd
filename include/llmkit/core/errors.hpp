// The two exceptions that llmkit throws.
#pragma once

#include <array>
#include <charconv>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace llmkit {

/// A mistake in the arguments. It is thrown before anything is launched or written.
class usage_error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A failed call to the CUDA runtime.
class cuda_error : public std::runtime_error {
 public:
  cuda_error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  /// The `cudaError_t` that the runtime returned.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

namespace detail {

template <class Piece>
void append_text(std::string& text, const Piece& piece) {
  if constexpr (std::is_arithmetic_v<Piece>) {
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), piece).ptr);
  } else {
    text += piece;
  }
}

/// Joins strings and numbers.
template <class... Pieces>
std::string text_of(const Pieces&... pieces) {
  std::string text;
  (append_text(text, pieces), ...);
  return text;
}

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  throw usage_error(text_of("llmkit: ", pieces...));
}

}  // namespace detail
}  // namespace llmkit
