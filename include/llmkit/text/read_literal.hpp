// Reads a number or a flag.
#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <limits>
#include <llmkit/text/argument_types.hpp>
#include <llmkit/text/names.hpp>
#include <llmkit/text/scanner.hpp>
#include <string>
#include <string_view>
#include <system_error>

namespace llmkit::detail::text {

constexpr std::string_view without_plus(std::string_view number) {
  return number.starts_with('+') && !number.starts_with("+-") ? number.substr(1) : number;
}

/// Drops what C++ allows and `from_chars` does not: a plus sign, and the `f` of a float.
constexpr std::string_view bare_number(std::string_view number) {
  number = without_plus(number);
  if (number.size() > 1 && lower(number.back()) == 'f') {
    const char before = number[number.size() - 2];
    if (is_digit(before) || before == '.') number.remove_suffix(1);
  }
  return number;
}

/// Writes a whole number such as `40.0` or `4e1` in plain digits, and gives no text for anything else. It works on the
/// digits, since a double would round 2^53 + 1 and take 40.00000000000000001 for whole.
inline std::string whole_digits(std::string_view number) {
  const std::size_t sign = number.starts_with('-') ? 1 : 0;
  const std::string_view mantissa = number.substr(0, number.find_first_of("eE"));
  long long zeros = 0;
  if (mantissa.size() < number.size()) {
    const std::string_view power = without_plus(number.substr(mantissa.size() + 1));
    int exponent = 0;
    const auto [end, problem] = std::from_chars(power.data(), power.data() + power.size(), exponent);
    if (problem != std::errc() || end != power.data() + power.size()) return {};
    zeros = exponent;
  }

  std::string digits(mantissa.substr(sign));
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    zeros -= static_cast<long long>(digits.size() - point);
  }
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return {};
  for (; digits.ends_with('0'); ++zeros) digits.pop_back();
  if (digits.empty()) return "0";
  if (zeros < 0) return {};
  constexpr long long too_many = 20;  // for any 64-bit number
  return digits.insert(0, sign, '-').append(static_cast<std::size_t>(zeros < too_many ? zeros : too_many), '0');
}

/// `role` names the argument for messages, as in "top_p's min_keep".
template <class Number>
Number read_literal(scanner& in, std::string_view role) {
  const std::string_view typed = in.next_word().text;
  Number value{};
  if constexpr (std::same_as<Number, bool>) {
    value = same_name(typed, "true");
    if (!value && !same_name(typed, "false")) in.expected("true or false for ", role);
  } else {
    constexpr bool is_real = std::floating_point<Number>;
    const std::string digits = is_real ? std::string(bare_number(typed)) : whole_digits(bare_number(typed));
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (problem == std::errc::invalid_argument || end != digits.data() + digits.size()) {
      in.expected(is_real ? "a number" : "a whole number", " for ", role);
    }
    if (problem != std::errc()) {
      if constexpr (is_real) {
        in.expected("a number that fits a ", type_name<Number>(), " for ", role);
      } else {
        using limits = std::numeric_limits<Number>;
        in.expected("a whole number from ", limits::min(), " to ", limits::max(), " for ", role);
      }
    }
  }
  in.take_word();
  return value;
}

}  // namespace llmkit::detail::text
