// What `sample` and `score_tokens` write.
#pragma once

#include <llmkit/core/arrays.hpp>
#include <llmkit/core/output_table.hpp>
#include <llmkit/core/status.hpp>

namespace llmkit {

/// Any of these may be left out. All are of the row that the chain leaves.
struct score_outputs {
  /// For each row. A token that is removed or outside the row gets -inf.
  detail::output_array<float> logprobs = {};
  /// For each row, 32 or 64 bits wide. The best token has rank 1, and one with no log-probability 0.
  detail::id_output ranks = {};
  /// `rows(pointer, batch, n)`: the first `n` entries in rank order, padded with -1. `n` is at most `max_top`.
  detail::output_table<detail::id_output> top_ids = {};
  /// `rows(pointer, batch, n)`: their log-probabilities, padded with -inf.
  detail::output_table<detail::output_array<float>> top_logprobs = {};
  detail::output_array<row_status> status = {};
  /// For each row, in nats. A dead row or a padding row gets 0.
  detail::output_array<float> entropy = {};
};

/// `score_outputs` for a list of tokens in each row.
struct score_list_outputs {
  /// `rows(pointer, batch, m)`, for lists of `m` tokens.
  detail::output_table<detail::output_array<float>> logprobs = {};
  /// `rows(pointer, batch, m)`, 32 or 64 bits wide.
  detail::output_table<detail::id_output> ranks = {};
  detail::output_table<detail::id_output> top_ids = {};
  detail::output_table<detail::output_array<float>> top_logprobs = {};
  detail::output_array<row_status> status = {};
  detail::output_array<float> entropy = {};
};

/// Only `tokens` is required. The others are what `score_outputs` has for the token that was drawn.
struct sample_outputs {
  /// For each row, 32 or 64 bits wide. A dead row gets `dead_token`, and a padding row -1.
  detail::id_output tokens = {};
  detail::output_array<float> logprobs = {};
  detail::output_array<row_status> status = {};
  detail::id_output ranks = {};
  detail::output_table<detail::id_output> top_ids = {};
  detail::output_table<detail::output_array<float>> top_logprobs = {};
  /// Whether `logprobs`, `ranks` and the top list are the model's own, before the chain.
  bool raw = false;
};

}  // namespace llmkit
