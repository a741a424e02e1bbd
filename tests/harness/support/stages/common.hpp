// What the definitions of several stages share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/stages.hpp"
#include "support/text.hpp"

namespace llmkit_test {

using reference::estimate;
using reference::slack;
using reference::ulp;

/// `make(memory)` returns the library's stage, which touches at most `touches` ids.
template <class Make, class Expect>
stage built_in(const std::string& name, Make make, Expect expect, int touches = 0) {
  return {name, [=](chain_builder& chain, arena& memory) { chain.append(make(memory), touches); }, expect,
          touches == 0};
}

inline stage may_reorder_merged(stage plain) {
  plain.keeps_merged_order = false;
  return plain;
}

inline stage searching_history(stage plain) {
  plain.searches_history = true;
  return plain;
}

/// Stores a state for each row, and lets the chain's user take what becomes of them.
template <class State, class Fields>
std::span<State> store_states(const std::vector<State>& first, Fields fields_of, chain_builder& chain, arena& memory) {
  const std::span<State> stored = memory.copy_of(first);
  chain.state_takers.emplace_back([=, &memory] {
    matrix fields;
    for (const State& state : memory.read(stored)) fields.push_back(fields_of(state));
    memory.write(stored, first);
    return fields;
  });
  return stored;
}

inline bool contains(std::span<const std::int64_t> ids, std::int64_t id) {
  return std::ranges::find(ids, id) != ids.end();
}

/// How deep an entry may lie for the logarithm of its probability to reach `bar`.
inline double depth_to_reach(estimate bar, const reference::row& r, int lean) {
  const double float_error = 8 * ulp * (1 + std::abs(bar.value) + std::log(r.mass()));
  return slack - bar.leaning(-lean) - r.log_mass(-lean) + lean * float_error;
}

inline void keep_masked(const mask_table& table, reference::row& r) {
  const auto words = table.of_row(r.index());
  if (words)
    r.remove_if([&](int id) { return id / 32 >= std::ssize(*words) || ((*words)[id / 32] >> id % 32 & 1) == 0; });
}

}  // namespace llmkit_test
