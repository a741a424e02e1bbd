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

/// The letters that are left out, added or swapped with a neighbour. A wrong letter counts twice, since it tends to
/// make another word, as in `min_k`. Case is free, and so is `-` for `_`.
inline int typing_distance(std::string_view typed, std::string_view known) {
  typed = typed.substr(0, max_name);
  const auto same = [&](std::size_t i, std::size_t k) {
    return (typed[i] == '-' ? '_' : lower(typed[i])) == lower(known[k]);
  };
  int rows[3][max_name + 1] = {};  // the cost of each prefix of `typed`, against the last three prefixes of `known`
  for (std::size_t k = 0; k <= known.size(); ++k) {
    int* const costs = rows[k % 3];
    const int* const before = rows[(k + 2) % 3];
    const int* const two_before = rows[(k + 1) % 3];
    for (std::size_t i = 0; i <= typed.size(); ++i) {
      costs[i] = static_cast<int>(i + k);
      if (i == 0 || k == 0) continue;
      const auto consider = [&](int cost) { costs[i] = cost < costs[i] ? cost : costs[i]; };
      consider(before[i] + 1);
      consider(costs[i - 1] + 1);
      if (same(i - 1, k - 1)) consider(before[i - 1]);
      if (i > 1 && k > 1 && same(i - 1, k - 2) && same(i - 2, k - 1)) consider(two_before[i - 2] + 1);
    }
  }
  return rows[known.size() % 3][typed.size()];
}

/// The first of `items` whose `name` is `typed`, or null.
template <class Items>
auto* find_named(Items& items, std::string_view typed) {
  for (auto& item : items) {
    if (same_name(item.name, typed)) return &item;
  }
  return static_cast<decltype(&items[0])>(nullptr);
}

/// The `name` among `items` that `typed` begins, or misses by about one slip in four letters. It is empty if there is
/// none, or if two are as near: a wrong guess would be copied.
template <class Items>
std::string_view nearest_name(const Items& items, std::string_view typed) {
  constexpr std::size_t shortest_abbreviation = 3;
  constexpr int abbreviated = max_name;  // any slip is nearer
  std::string_view nearest;
  int least = abbreviated + 1;
  for (const auto& item : items) {
    const std::string_view name = item.name;
    int distance = typing_distance(typed, name);
    if (distance > static_cast<int>(name.size() + 1) / 4) {
      if (typed.size() < shortest_abbreviation || !same_name(typed, name.substr(0, typed.size()))) continue;
      distance = abbreviated;
    }
    if (distance < least) {
      nearest = name;
      least = distance;
    } else if (distance == least && name != nearest) {
      nearest = {};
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
