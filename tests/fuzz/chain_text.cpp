// Text is refused at a position within it, or else its chain prints as text that reads back the same.
#include <cstdint>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/text.hpp>
#include <string>
#include <vector>

#include "fuzz/target.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;

/// Something of every type.
lk::bindings make_names() {
  static const std::vector<int> ids = {1, 2};
  static const std::vector<float> values = {0.5f, -1};
  static const std::vector<std::uint32_t> mask = {5};
  static std::vector<lk::mirostat_state> mirostat(1);
  static std::vector<lk::adaptive_p_state> adaptive(1);
  lk::bindings names;
  names.bind("ids", ids).bind("values", values).bind("mask", mask).bind("past", lk::history{.tokens = ids});
  names.bind("mirostat", mirostat).bind("adaptive", adaptive);
  names.bind("t", lk::per_row(values)).bind("k", lk::per_row(ids)).bind("n", 3);
  return names;
}

void check_round_trip(lk::cpu& on, const lk::parsed_chain& parsed, const lk::bindings& names) {
  const std::string printed = lk::to_string(parsed, names);
  if (printed.size() > lk::max_chain_bytes) return;  // a long list gains a space for each entry
  const lk::parsed_chain again(on, printed, names);
  require(again.chain().size() == parsed.chain().size() && lk::to_string(again, names) == printed);
}

}  // namespace

void try_input(std::string_view input) {
  static const lk::bindings names = make_names();
  lk::cpu on;
  lk::parsed_chain parsed;
  try {
    parsed = {on, input, names};
  } catch (const lk::parse_error& error) {
    check_message(error);
    return require(error.position() <= input.size());
  }
  check_round_trip(on, parsed, names);
}

}  // namespace llmkit_test
