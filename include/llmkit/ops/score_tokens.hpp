// The log-probability and rank of given tokens, and the likeliest tokens of each row.
#pragma once

#include <llmkit/core/arrays.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/core/output_table.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/token_scorer.hpp>
#include <llmkit/engine/wide/walk.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/ops/check_scores.hpp>
#include <llmkit/runtime/executor.hpp>

namespace llmkit {

namespace detail {

struct score_job {
  rng noise;
  input_array tokens;
  token_scorer scorer;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return scorer.reads_total(); }
  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const { shared.given_id = tokens.read<int>(row); }

  LLMKIT_DETAIL_INLINE void pad(int row) const {
    scorer.pad(row);
    scorer.out.status.write(row, row_status::ok);
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    if (row.steps.learners(row.team) != 0) row.refuse();  // they came in through `row_chains`
    const bool is_dead = scorer.walk_and_score(row, row.steps.rules(), row.shared().given_id);
    if (row.team.thread_rank() == 0)
      scorer.out.status.write(row.steps.row(), is_dead ? status | row.dead_status() : status);
  }
};

template <class Tokens>
concept token_array = array_like<Tokens> && wide_integer<element_of<Tokens>>;

}  // namespace detail

/// Runs `chain` on each row of `logits`, and looks up the row's entry of `tokens` in what it leaves. `chain()` gives
/// the raw figures. `noise` gives stages their coin. The chain has no state: `sample` scores what it draws.
template <detail::place On, class Chain, detail::batch_view Logits, detail::token_array Tokens>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, const rng& noise, Tokens&& tokens,
                  const score_outputs& out) {
  const auto input = detail::as_batch("logits", logits);
  const detail::input_array given(detail::as_array(tokens));
  detail::call_checker call(on, input.scores.count, input.scores.width);
  call.reads_batch("logits", input);
  call.runs(chain, noise, detail::chain_use::scores);
  call.reads("tokens", given);
  detail::check_score_outputs(call, out);
  if (!call.has_output()) detail::refuse("score_tokens has no output; give it at least one");
  detail::executor_of<On>::run(on, chain, input, detail::score_job{noise, given, {out}});
}

/// Scores tokens after a chain that needs no noise.
template <detail::place On, class Chain, detail::batch_view Logits, detail::token_array Tokens>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, Tokens&& tokens, const score_outputs& out) {
  llmkit::score_tokens(on, chain, logits, rng{}, tokens, out);
}

}  // namespace llmkit
