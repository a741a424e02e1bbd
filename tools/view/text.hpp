// Small conversions of text.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <llmkit/core/errors.hpp>
#include <llmkit/io/file_error.hpp>
#include <string>
#include <string_view>

namespace llmkit_view {

using llmkit::detail::refuse;
using llmkit::detail::text_of;

/// For messages.
inline std::string in_quotes(std::string_view text) { return text_of("\"", llmkit::detail::excerpt_of(text), "\""); }

/// In lower case and without spaces, which is how metrics' names are compared.
inline std::string folded(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c != ' ') plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return plain;
}

inline std::string without_unit(std::string_view key) { return folded(key.substr(0, key.find('('))); }

inline std::string with_decimals(double number, int decimals) {
  std::array<char, 330> digits;  // the largest double has 309
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr};
}

/// Spells out the control characters of UTF-8 text, which a terminal would act on.
inline std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(at < text.size() ? text[at] : '?'); };
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool two_byte_control = byte(at) == 0xC2 && byte(at + 1) >= 0x80 && byte(at + 1) < 0xA0;
    if (two_byte_control) ++at;
    if (two_byte_control || byte(at) < ' ' || byte(at) == 0x7F) {
      shown += {'\\', 'x', hex[byte(at) / 16], hex[byte(at) % 16]};
    } else {
      shown += text[at];
    }
  }
  return shown;
}

/// Text that is safe inside an element or a quoted attribute.
inline std::string html_text(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    safe += is_markup ? text_of("&#", int{c}, ";") : std::string(1, c);
  }
  return safe;
}

}  // namespace llmkit_view
