// The log-probability and rank of given tokens, the likeliest tokens of each row, and its entropy.
#pragma once

#include <llmkit/kernels/score_tokens.hpp>
#include <llmkit/ops/check_scores.hpp>
#include <llmkit/ops/logit_source.hpp>

namespace llmkit {

namespace detail {

template <class Tokens>
concept token_array = array_like<Tokens> && wide_integer<element_of<Tokens>>;

/// Either `tokens` or the list is left out.
template <bool Lists, class On, class Chain, logit_source Source>
void score_into(On& on, const Chain& chain, const Source& input, const rng& noise, const input_array& tokens,
                const list_scorer& listed, const score_outputs& out) {
  call_checker call = check_logits(on, "logits", input);
  call.runs(chain, noise, chain_use::scores);
  if constexpr (Lists) {
    call.arguments().require("tokens", listed.tokens, max_top);
    check_list_output(call, "logprobs", listed.logprobs, listed.tokens);
    check_list_output(call, "ranks", listed.ranks, listed.tokens);
  } else {
    call.reads("tokens", tokens);
  }
  check_score_outputs(call, out);
  if (!call.has_output()) refuse("score_tokens has no output; give it at least one");
  using job = score_tokens_job<Lists || Source::template is_compiled<On, operation::score_tokens, Chain>>;
  input.template run<operation::score_tokens>(on, chain, job{{noise, tokens, {out}}, {out.entropy, listed}});
}

}  // namespace detail

/// Runs `chain` on each row of `logits`, and looks up the row's entry of `tokens` in what it leaves. `chain()` gives
/// the raw figures. `noise` gives stages their coin. The chain has no state: `sample` scores what it draws.
template <detail::place On, class Chain, detail::logits_like Logits, detail::token_array Tokens>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, const rng& noise, Tokens&& tokens,
                  const score_outputs& out) {
  detail::score_into<false>(on, chain, detail::as_logits("logits", logits), noise,
                            detail::input_array(detail::as_array(tokens)), {}, out);
}

/// Scores tokens after a chain that needs no noise.
template <detail::place On, class Chain, detail::logits_like Logits, detail::token_array Tokens>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, Tokens&& tokens, const score_outputs& out) {
  llmkit::score_tokens(on, chain, logits, rng{}, tokens, out);
}

/// Looks up a list of up to `max_top` tokens in each row: one list for the batch, or a table with one for each row.
template <detail::place On, class Chain, detail::logits_like Logits>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, const rng& noise, const id_list& tokens,
                  const score_list_outputs& out) {
  detail::score_into<true>(
      on, chain, detail::as_logits("logits", logits), noise, {}, {tokens, out.logprobs, out.ranks},
      score_outputs{
          .top_ids = out.top_ids, .top_logprobs = out.top_logprobs, .status = out.status, .entropy = out.entropy});
}

/// Scores lists of tokens after a chain that needs no noise.
template <detail::place On, class Chain, detail::logits_like Logits>
void score_tokens(On&& on, const Chain& chain, const Logits& logits, const id_list& tokens,
                  const score_list_outputs& out) {
  llmkit::score_tokens(on, chain, logits, rng{}, tokens, out);
}

}  // namespace llmkit
