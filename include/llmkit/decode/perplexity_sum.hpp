// What batches of predictions add up to.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/errors.hpp>

namespace llmkit {

/// The label of a token that is not to be predicted, as in PyTorch.
inline constexpr int ignored_label = -100;

/// It starts as zeros.
struct perplexity_sum {
  double loss = 0;  ///< Of `-ln p`, over the predicted tokens.
  std::int64_t tokens = 0;
  std::int64_t bad_labels = 0;  ///< Those that were neither an id nor `ignored_label`.

  /// Throws `usage_error` if a label was bad, or no token was predicted.
  [[nodiscard]] double mean_loss() const {
    if (bad_labels > 0) {
      detail::refuse("perplexity: ", bad_labels, " of the labels were neither an id of the logits' rows nor ",
                     ignored_label);
    }
    if (tokens == 0) detail::refuse("perplexity: no token was predicted; a sequence needs two that are no padding");
    return loss / static_cast<double>(tokens);
  }

  [[nodiscard]] double perplexity() const { return std::exp(mean_loss()); }
};

}  // namespace llmkit
