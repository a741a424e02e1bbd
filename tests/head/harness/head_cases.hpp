// Random heads, and the check that a chain gives from one what it gives from its logits.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "head/harness/head_backend.hpp"
#include "support/checks.hpp"

namespace llmkit_test {

struct head_case {
  matrix weights = {};
  matrix hidden = {};
  std::vector<float> bias = {};
  layout of_weights = {};
  layout of_hidden = {};
  std::uint64_t seed = 1;
  std::string traits = {};  ///< For messages.

  [[nodiscard]] int vocab() const { return static_cast<int>(weights.size()); }
  [[nodiscard]] int count() const { return static_cast<int>(hidden.size()); }
};

/// Normal weights and hidden states, whose logits have this deviation.
head_case plain_head(dice& random, int vocab, int depth, int count, float deviation = 3);

/// In any types and layouts, and with some of what real heads have: outlying columns and tokens, a large mean, constant
/// columns, ties and near ties, and a bias.
head_case random_head(dice& random, int vocab, int depth, int count);

/// A head in a backend's memory.
class stored_head {
 public:
  stored_head(backend& on, const head_case& source);

  /// A case with no chain, whose rows are all the head's logits.
  [[nodiscard]] test_case batch(dice& random) const;

  /// Checks every output of `sample` and the states. Returns what each row had rescored for its token alone.
  std::vector<int> check(const test_case& call) const;

  /// Changes the weights, and leaves the copy as it is.
  void overwrite(const matrix& changed);

  backend* plain;
  arena memory;
  stored_matrix weights;
  std::unique_ptr<head_backend> head;
  std::span<int> rescored;

 private:
  const head_case* source_;
};

/// Gives a batch what servers run: masks, biases and penalties, and then the core stages.
test_case with_serving_stages(test_case batch, dice& random);

/// Checks so many chains on each of so many random heads. Returns the share of rows that were computed in full.
double check_random_heads(backend& on, int heads, int chains, int most_vocab, test_case (*add_chain)(test_case, dice&),
                          int first_number = 0);

}  // namespace llmkit_test
