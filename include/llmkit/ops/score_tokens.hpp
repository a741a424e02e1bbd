// The log-probability and rank of given tokens, and the likeliest tokens of each row.
#pragma once

#include <llmkit/kernels/score_tokens.hpp>
#include <llmkit/ops/check_scores.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit {

namespace detail {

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
  detail::run_job<detail::operation::score_tokens>(on, chain, input, detail::score_job{noise, given, {out}});
}

/// Scores tokens after a chain that needs no noise.
template <detail::place On, class Chain, detail::batch_view Logits, detail::token_array Tokens>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, Tokens&& tokens, const score_outputs& out) {
  llmkit::score_tokens(on, chain, logits, rng{}, tokens, out);
}

}  // namespace llmkit
