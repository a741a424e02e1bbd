// Cuts a chain's text into words and signs, and says where it goes wrong.
#pragma once

#include <cstddef>
#include <llmkit/core/errors.hpp>
#include <llmkit/text/names.hpp>
#include <string>
#include <string_view>

namespace llmkit {

/// A mistake in a chain's text. The message is one short line of printable ASCII, whatever the text holds.
class parse_error : public usage_error {
 public:
  parse_error(std::size_t position, const std::string& message) : usage_error(message), position_(position) {}

  /// The offset of the mistake in bytes, from 0. It is the size of the text if that ends too soon.
  [[nodiscard]] std::size_t position() const noexcept { return position_; }

 private:
  std::size_t position_;
};

namespace detail::text {

template <class... Pieces>
[[noreturn]] void refuse_at(std::size_t position, const Pieces&... pieces) {
  throw parse_error(position, text_of("llmkit: chain text, position ", position, ": ", pieces...));
}

/// A name or a number. It is empty where the text has neither.
struct word {
  std::string_view text = {};
  std::size_t position = 0;
};

/// Always rests on something that is no space, or at the end.
class scanner {
 public:
  explicit scanner(std::string_view text) : text_(text) { advance(0); }

  [[nodiscard]] std::size_t position() const { return position_; }
  [[nodiscard]] bool at_end() const { return position_ == text_.size(); }

  /// Passes over `sign` if it comes next.
  bool take(char sign) {
    if (at_end() || text_[position_] != sign) return false;
    advance(1);
    return true;
  }

  bool take(std::string_view signs) {
    if (!text_.substr(position_).starts_with(signs)) return false;
    advance(signs.size());
    return true;
  }

  [[nodiscard]] word next_word() const {
    std::size_t end = position_;
    while (end < text_.size() && is_word_letter(text_[end])) ++end;
    return {text_.substr(position_, end - position_), position_};
  }

  word take_word() {
    const word next = next_word();
    advance(next.text.size());
    return next;
  }

  /// Refuses what comes next. The pieces say what should have come.
  template <class... Pieces>
  [[noreturn]] void expected(const Pieces&... pieces) const {
    refuse_at(position_, "expected ", pieces..., ", but found ", at_end() ? "the end" : in_quotes(next_thing()));
  }

 private:
  // With the signs of numbers, `top-k` is one word too, and is told its nearest name.
  static bool is_word_letter(char c) { return is_name_letter(c) || c == '.' || c == '+' || c == '-'; }

  /// A word, or one character with all its UTF-8 bytes.
  [[nodiscard]] std::string_view next_thing() const {
    if (is_word_letter(text_[position_])) return next_word().text;
    std::size_t end = position_ + 1;
    while (end < text_.size() && (text_[end] & 0xC0) == 0x80) ++end;
    return text_.substr(position_, end - position_);
  }

  [[nodiscard]] std::size_t size_of_space() const {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    constexpr std::string_view no_break_space = "\xC2\xA0";  // text copied from a web page has them
    const std::string_view rest = text_.substr(position_);
    if (rest.starts_with(byte_order_mark)) return byte_order_mark.size();
    if (rest.starts_with(no_break_space)) return no_break_space.size();
    return !rest.empty() && (rest[0] == ' ' || (rest[0] >= '\t' && rest[0] <= '\r')) ? 1 : 0;
  }

  void advance(std::size_t bytes) {
    position_ += bytes;
    while (const std::size_t space = size_of_space()) position_ += space;
  }

  std::string_view text_;
  std::size_t position_ = 0;
};

}  // namespace detail::text
}  // namespace llmkit
