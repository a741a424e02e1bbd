// Chains for the tests of the text form, and how to compare them without it.
#pragma once

#include <cstdint>
#include <llmkit/core/rows.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <llmkit/text/bindings.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "support/dice.hpp"

namespace llmkit_test {

namespace lk = llmkit;

/// Something of every type, each bound to the name of its member.
struct arrays {
  std::vector<int> ids = {1, 2, 3, 4};
  std::vector<std::int64_t> ends = {1, 4};
  std::vector<float> values = {0.5f, -1, 2, 3};
  std::vector<std::uint32_t> mask = {5, 6};
  std::vector<lk::mirostat_state> mirostat{2};
  std::vector<lk::adaptive_p_state> adaptive{2};
  lk::history past{.tokens = ids, .length = 3};
  lk::token_counts seen{.generated = lk::rows(ids, 2, 2)};
  lk::bindings names;

  arrays();
  arrays(const arrays&) = delete;
  arrays& operator=(const arrays&) = delete;
};

/// `lk::parse_chain`, compiled once for all tests.
lk::dynamic_chain parse(std::string_view text, const lk::bindings& names = {});

/// `lk::to_string`, likewise.
std::string print(const lk::dynamic_chain& chain, lk::bindings& names);

/// Whether the stages and all their arguments are equal. Plain floats count by their bits, but NaN equals NaN.
bool same(const lk::dynamic_chain& a, const lk::dynamic_chain& b);

/// The built-in stage number `kind`, with any form of each argument. Its arrays live as long as the program.
lk::dynamic_chain random_stage(dice& luck, int kind);

lk::dynamic_chain random_chain(dice& luck, int stages);

}  // namespace llmkit_test
