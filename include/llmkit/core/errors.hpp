// The two exceptions that llmkit throws.
#pragma once

#include <charconv>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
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

/// A string or a number in a message. It erases the type, so that each check adds little code to a user's file.
class text_piece {
 public:
  text_piece(std::string_view text) : text_(text) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  text_piece(const Number& number) : number_(&number), append_number_(append_number<Number>) {}

  void append_to(std::string& text) const {
    if (number_ != nullptr) return append_number_(text, number_);
    text += text_;
  }

 private:
  template <class Number>
  static void append_number(std::string& text, const void* number) {
    char digits[32];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, *static_cast<const Number*>(number)).ptr);
  }

  std::string_view text_;
  const void* number_ = nullptr;
  void (*append_number_)(std::string&, const void*) = nullptr;
};

[[gnu::cold]] inline std::string joined(std::initializer_list<text_piece> pieces) {
  std::string text;
  for (const text_piece& piece : pieces) piece.append_to(text);
  return text;
}

[[noreturn, gnu::cold]] inline void throw_usage_error(std::initializer_list<text_piece> pieces) {
  throw usage_error(joined(pieces));
}

/// Joins strings and numbers.
template <class... Pieces>
std::string text_of(const Pieces&... pieces) {
  return joined({text_piece(pieces)...});
}

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  throw_usage_error({text_piece("llmkit: "), text_piece(pieces)...});
}

}  // namespace detail
}  // namespace llmkit
