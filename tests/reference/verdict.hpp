// Compares the library's results with the reference. Each function describes the first fault, or returns "".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reference/noise.hpp"
#include "reference/row.hpp"

namespace llmkit_test::reference {

/// `scores` has a score for every id, and -inf for those that were removed.
std::string fault_in_scores(const row& expected, const std::vector<float>& scores);

/// For a token and its log-probability from a row that is not dead.
std::string fault_in_draw(const row& expected, const noise& source, std::int64_t token, float logprob);

}  // namespace llmkit_test::reference
