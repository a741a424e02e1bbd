// The lenient reader agrees with a strict one on all JSON, and takes nothing else but Python's words.
#include <llmkit/io/json_tree.hpp>
#include <nlohmann/json.hpp>
#include <string_view>

#include "fuzz/target.hpp"

void llmkit_test::try_input(std::string_view input) {
  const auto has = [](std::string_view text, auto part) { return text.find(part) != std::string_view::npos; };
  const bool is_json = !has(input, '\0') && nlohmann::json::accept(input);  // the strict one stops at a zero
  try {
    const nlohmann::json tree = llmkit::detail::parse_json_tree(input, "fuzz.json", {});
    require(is_json ? tree.dump() == nlohmann::json::parse(input).dump() : has(input, "NaN") || has(input, "Infinity"));
  } catch (const llmkit::file_error& error) {
    check_message(error);
    require(!is_json || has(error.what(), "must nest at most"));
  }
}
