// Draws one token from each row.
#pragma once

#include <concepts>
#include <llmkit/kernels/sample.hpp>
#include <llmkit/ops/check_scores.hpp>
#include <llmkit/ops/logit_source.hpp>

namespace llmkit {

namespace detail {

template <bool Scores, class On, class Chain, logit_source Source>
void sample_into(On& on, const Chain& chain, const Source& input, const rng& noise, const sample_outputs& out) {
  const score_outputs scores{out.logprobs, out.ranks, out.top_ids, out.top_logprobs, out.status};
  call_checker call = check_logits(on, "logits", input);
  call.runs(chain, noise, chain_use::draws);
  call.writes("tokens", out.tokens);
  check_score_outputs(call, scores);
  const slot_map slots = call.require_own_states(chain, [&](int row) { return row < input.live_rows[0]; });
  using job = sample_job<batch_results<Scores || Source::template is_compiled<On, operation::sample, Chain>>>;
  input.template run<operation::sample>(
      on, chain, job{noise, {out.tokens, scores, out.raw}, {slots, input.live_rows, input.count()}});
}

}  // namespace detail

/// Runs `chain` on each row of `logits`, and draws a token from the softmax of what it leaves.
///
/// The draw is exact, and depends on nothing but the row, the chain and `noise`. `logits` is not modified.
template <detail::place On, class Chain, detail::logits_like Logits>
void sample(On&& on, const Chain& chain, const Logits& logits, const rng& noise, const sample_outputs& out) {
  detail::sample_into<true>(on, chain, detail::as_logits("logits", logits), noise, out);
}

/// Draws the tokens alone, which compiles sooner.
template <detail::place On, class Chain, detail::logits_like Logits, std::convertible_to<detail::id_output> Tokens>
void sample(On&& on, const Chain& chain, const Logits& logits, const rng& noise, Tokens&& tokens) {
  detail::sample_into<false>(on, chain, detail::as_logits("logits", logits), noise,
                             sample_outputs{.tokens = static_cast<Tokens&&>(tokens)});
}

}  // namespace llmkit
