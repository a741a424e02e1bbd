// Names of stages, arguments and bindings. <cctype> is of no use here, because it follows the locale.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace llmkit::detail::text {

inline constexpr std::size_t max_name = 64;

constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_name_letter(char c) { return (lower(c) >= 'a' && lower(c) <= 'z') || is_digit(c) || c == '_'; }

constexpr bool is_name(std::string_view word) {
  if (word.empty() || word.size() > max_name || is_digit(word[0])) return false;
  for (const char c : word) {
    if (!is_name_letter(c)) return false;
  }
  return true;
}

constexpr bool same_name(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (lower(a[i]) != lower(b[i])) return false;
  }
  return true;
}

/// An edit distance in which a letter left out is cheap, so that `temp` is nearer to `temperature` than to `top_p`.
inline int typing_distance(std::string_view typed, std::string_view known) {
  constexpr int left_out = 1;
  constexpr int wrong = 4;
  typed = typed.substr(0, max_name);
  int costs[max_name + 1] = {};  // of each prefix of `typed`, against the letters of `known` so far
  for (std::size_t i = 0; i < typed.size(); ++i) costs[i + 1] = costs[i] + wrong;
  for (const char letter : known) {
    int before = costs[0];
    costs[0] += left_out;
    for (std::size_t i = 0; i < typed.size(); ++i) {
      int best = before + (lower(typed[i]) == lower(letter) ? 0 : wrong);
      before = costs[i + 1];
      if (before + left_out < best) best = before + left_out;
      if (costs[i] + wrong < best) best = costs[i] + wrong;
      costs[i + 1] = best;
    }
  }
  return costs[typed.size()];
}

/// The first of `items` whose `name` is `typed`, or null.
template <class Items>
auto* find_named(Items& items, std::string_view typed) {
  for (auto& item : items) {
    if (same_name(item.name, typed)) return &item;
  }
  return static_cast<decltype(&items[0])>(nullptr);
}

/// The `name` among `items` that `typed` most likely stands for. It is empty if there are no items.
template <class Items>
std::string_view nearest_name(const Items& items, std::string_view typed) {
  std::string_view nearest;
  int least = 0;
  for (const auto& item : items) {
    const int distance = typing_distance(typed, item.name);
    if (nearest.empty() || distance < least) {
      nearest = item.name;
      least = distance;
    }
  }
  return nearest;
}

/// A user's text, made fit for a log: short, and in printable ASCII.
inline std::string in_quotes(std::string_view typed) {
  constexpr std::size_t most_shown = 40;
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown = "'";
  for (const char c : typed.substr(0, most_shown)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~') {
      shown += c;
    } else {
      shown += "\\x";
      shown += hex[byte / 16];
      shown += hex[byte % 16];
    }
  }
  shown += typed.size() > most_shown ? "...'" : "'";
  return shown;
}

}  // namespace llmkit::detail::text
