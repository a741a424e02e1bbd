// Calls of `add_to_perplexity`, and what they must sum to.
#pragma once

#include <span>

#include "support/decode_checks.hpp"

namespace llmkit_test {

struct perplexity_case {
  matrix logits = {};  ///< Exact in bfloat16.
  std::vector<token_list> labels = {};
  std::vector<token_list> mask = {};
  float temperature = 1;
  bool wide = false;        ///< Whether the labels and the mask have 64 bits.
  bool is_dynamic = false;  ///< Whether the chain is a `dynamic_chain`.

  /// In double, by the definition.
  [[nodiscard]] lk::perplexity_sum expected() const;
};

/// With padding on either side, labels to ignore, and NaN in the rows that predict nothing.
perplexity_case random_perplexity_case(dice& random, int sequences, int length, int width);

/// `start`, after the case has been added to it.
lk::perplexity_sum sum_of(backend& on, const perplexity_case& call, const lk::perplexity_sum& start = {});

/// Returns the sum.
lk::perplexity_sum check_perplexity(backend& on, const perplexity_case& call);

}  // namespace llmkit_test
