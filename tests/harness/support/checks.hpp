// The checks that hold for every call.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "support/dice.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

/// The backend that this program tests. The `main` files of the CPU and the GPU define both.
backend& under_test();

/// Another of the same kind, which holds no scratch from earlier calls.
std::unique_ptr<backend> fresh_backend();

/// What the operations give for one case.
struct results {
  matrix scores;
  draws drawn;
  draws tokens_only;                ///< From a call with no other output, which takes other paths.
  scored_tokens scored = {};        ///< If the case has a `top`, and no state.
  scored_tokens drawn_scores = {};  ///< From `sample`, if the case has a `top`.
  scored_tokens raw_scores = {};    ///< From `sample` with `raw`, likewise.
  scored_lists listed = {};         ///< Whenever there is `scored`. Each list starts with its token.
  bool mixes_types = false;  ///< Whether only one of `apply` and `sample` read floats, whose sums round differently.
};

results run(stored_case& stored);
results run(backend& on, const test_case& call);

/// The results of one row, as if it had been alone.
results of_row(const results& all, int row);
scored_tokens of_row(const scored_tokens& all, int row);

/// Describes the first bit that differs, or returns "".
std::string difference(const matrix& a, const matrix& b);
std::string difference(const draws& a, const draws& b);
std::string difference(const scored_tokens& a, const scored_tokens& b);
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
