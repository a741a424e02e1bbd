// Random cases on 1 to 8 ranks as threads, against one rank.
#pragma once

#include <doctest/doctest.h>

#include <map>

#include "run_case.hpp"
#include "thread_ranks.hpp"

namespace llmkit_test {

constexpr int ranks_of_case(int number) { return 1 + number % 8; }

/// `make_place(number)` gives a rank its place.
template <class Chain, class T, class MakePlace>
void check_cases(int count, const case_limits& limits, MakePlace make_place) {
  std::map<lk::shard_protocol, int> seen;
  for (int number = 0; number < count; ++number) {
    const int size = ranks_of_case(number);
    auto alone = make_place(number);
    const split_results whole = whole_results<Chain, T>(alone, split_case(number, size, limits));
    on_ranks(size, [&](thread_ranks& ranks) {
      auto on = make_place(number + ranks.rank());
      split_case own(number, size, limits);
      const auto logits = slice_of<T>(own, ranks);
      run_case<Chain>(on, own, logits);
      const auto protocol = logits.protocol(chain_of<Chain>(own));
      const std::string found = difference(own.read(), whole);
      CHECK_MESSAGE(found.empty(), own.text, ", protocol ", protocol, ", on rank ", ranks.rank(), ": ", found);
      if (ranks.rank() == 0) ++seen[protocol];
    });
  }
  CHECK(seen.size() == 3);
  for (const auto& [protocol, cases] : seen) CHECK(cases >= count / 12);
}

}  // namespace llmkit_test
