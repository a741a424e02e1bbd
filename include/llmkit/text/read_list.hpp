// Reads a list that the text spells out, such as `[2, 7]`.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/text/bindings.hpp>
#include <llmkit/text/read_literal.hpp>
#include <llmkit/text/scanner.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace llmkit::detail::text {

/// The lists of one text.
struct literal_lists {
  /// Where a copy of `words` lies for the chain to read. It is null in a first reading, which finds their size.
  const std::uint32_t* home = nullptr;
  std::vector<std::uint32_t> words = {};  ///< All entries, back to back.
  std::vector<binding> spellings = {};    ///< Each list, with its printed form as its name.
};

/// Reads what follows the `[`.
template <class T>
list<T> read_list(scanner& in, literal_lists& lists, std::string_view role) {
  using entry = std::conditional_t<std::same_as<T, std::int64_t>, std::int32_t, T>;
  const std::size_t first = lists.words.size();
  std::string printed;
  while (!in.take(']')) {
    const auto value = read_literal<entry>(in, role);
    lists.words.push_back(std::bit_cast<std::uint32_t>(value));
    printed += text_of(printed.empty() ? "" : ", ", number_text(value));
    if (in.take(']')) break;
    if (!in.take(',')) in.expected("',' or ']'");
  }
  std::span<const entry> kept;
  if (lists.home != nullptr) kept = {reinterpret_cast<const entry*>(lists.home + first), lists.words.size() - first};
  const list<T> made(kept);
  lists.spellings.push_back(binding::of(text_of("[", printed, "]"), made));
  return made;
}

}  // namespace llmkit::detail::text
