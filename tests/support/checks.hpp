// The checks that hold for every call.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "support/dice.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

/// The backend that this program tests. The `main` files of the CPU and the GPU define it.
backend& under_test();

/// What the operations give for one case.
struct results {
  matrix scores;
  draws drawn;
  std::vector<std::int64_t> tokens_only;  ///< From a call with no other output, which takes other paths.
};

results run(stored_case& stored);
results run(backend& on, const test_case& call);

/// Describes the first bit that differs, or returns "".
std::string difference(const matrix& a, const matrix& b);
std::string difference(const draws& a, const draws& b);
std::string difference(const results& a, const results& b);

/// Counts the rows that were checked, and those of them for which the reference allows only one set of entries.
struct tally {
  int rows = 0;
  int decided = 0;

  [[nodiscard]] double decided_share() const { return static_cast<double>(decided) / rows; }
};

/// Describes the first way in which `got` departs from the reference or contradicts itself, or returns "".
std::string fault_in(const results& got, const test_case& call, bool fast_math, tally* count = nullptr);

/// Runs the operations, and checks their results and that they left the input alone.
results check_against_reference(backend& on, const test_case& call, tally* count = nullptr);

/// The same for so many cases from `make`, at random widths.
tally check_random_cases(backend& on, int cases, test_case (*make)(dice& random, int width));

}  // namespace llmkit_test
