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

/// What `score_tokens` says of one row.
struct token_scores {
  float logprob = 0;
  std::int64_t rank = 0;
  std::vector<std::int64_t> top_ids;
  std::vector<float> top_logprobs;
};

/// `scores` are those that the library's chain leaves, and have passed `fault_in_scores`.
std::string fault_in_token_scores(const row& expected, const std::vector<float>& scores, std::int64_t token,
                                  const token_scores& got);

/// `scores` are as for `fault_in_token_scores`.
std::string fault_in_list_scores(const row& expected, const std::vector<float>& scores,
                                 const std::vector<std::int64_t>& tokens, const std::vector<float>& logprobs,
                                 const std::vector<std::int64_t>& ranks);

/// `scores` are as for `fault_in_token_scores`.
std::string fault_in_entropy(const std::vector<float>& scores, float entropy);

}  // namespace llmkit_test::reference
