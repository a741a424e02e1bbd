#include "chain.hpp"

#include <algorithm>
#include <cstddef>
#include <llmkit/text.hpp>
#include <stdexcept>
#include <string_view>

namespace demo {
namespace {

namespace lk = llmkit;

lk::bindings names_of(const named_arrays& arrays) {
  lk::bindings names;
  if (!arrays.history.empty()) names.bind("history", lk::history{.tokens = arrays.history, .prompt_length = 0});
  if (!arrays.ids.empty()) names.bind("ids", arrays.ids);
  if (!arrays.ends.empty()) names.bind("ends", arrays.ends);
  if (!arrays.values.empty()) names.bind("values", arrays.values);
  names.bind("mirostat", arrays.mirostat).bind("adaptive_p", arrays.adaptive_p);
  return names;
}

/// The text around `position` on one line, and a caret under it. Every byte takes one column.
std::string point_at(std::string_view text, std::size_t position) {
  constexpr std::size_t reach = 50;
  const std::size_t before = std::min(position, reach);
  std::string line(text.substr(position - before, before + reach));
  for (char& c : line) {
    if (c < ' ' || c > '~') c = c == '\t' || c == '\n' || c == '\r' ? ' ' : '?';
  }
  return "  " + line + "\n  " + std::string(before, ' ') + "^";
}

}  // namespace

template <class On>
lk::parsed_chain parse(On& on, const std::string& text, const named_arrays& arrays) try {
  return {on, text, names_of(arrays)};
} catch (const lk::parse_error& error) {
  const char* const hint = text[error.position()] == '$'
                               ? "$history, $ids, $values and $ends each need the option of that name; see --help."
                               : "See --help for the stages. Single quotes keep the shell from taking the $names.";
  throw std::invalid_argument(std::string(error.what()) + "\n" + point_at(text, error.position()) + "\n" + hint);
}

template lk::parsed_chain parse(lk::cpu& on, const std::string& text, const named_arrays& arrays);
template lk::parsed_chain parse(lk::gpu& on, const std::string& text, const named_arrays& arrays);

std::string chain_as_printed(const options& chosen) {
  lk::cpu on;
  owning_chain<std::vector> chain(on, chosen, 1);
  return chain.get().size() == 0 ? "no stages" : lk::to_string(chain.parsed(), names_of(chain.arrays()));
}

}  // namespace demo
