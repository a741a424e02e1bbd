// Draws one token from each row.
#pragma once

#include <llmkit/core/arrays.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/core/overlap.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/draw.hpp>
#include <llmkit/engine/learn.hpp>
#include <llmkit/engine/walk.hpp>
#include <llmkit/ops/executor.hpp>

namespace llmkit {

/// Arrays with an element for each row: pointers, spans or containers. Only `tokens` is required.
struct sample_outputs {
  /// 32-bit or 64-bit ids. A dead row gets 0, and a padding row -1.
  detail::id_output tokens = {};
  /// The token's log-probability in the row that the chain leaves; -inf for dead and padding rows.
  detail::output_array<float> logprobs = {};
  detail::output_array<row_status> status = {};
};

namespace detail {

struct batch_results {
  sample_outputs out;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_logprob() const { return out.logprobs.given(); }

  LLMKIT_DETAIL_INLINE void write(int row, int token, float logprob, row_status status) const {
    out.tokens.write(row, token);
    out.logprobs.write(row, logprob);
    out.status.write(row, status);
  }
};

template <class Results>
struct sample_job {
  rng noise;
  Results results;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return results.wants_logprob(); }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const { shared.noise = row_noise(noise, row); }

  LLMKIT_DETAIL_INLINE void pad(int row) const { results.write(row, -1, removed, row_status::ok); }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const step_set learners = row.steps.learners(row.team);
    const draw_outcome winner = walk_and_draw(row, *this);
    if (row.team.rank() == 0) {
      results.write(row.steps.row(), larger(winner.token, 0), winner.logprob,
                    winner.token < 0 ? status | row.dead_status() : status);
    }
    learn(row, learners, winner.token);
  }
};

}  // namespace detail

/// Runs `chain` on each row of `logits`, and draws a token from the softmax of what it leaves.
///
/// The draw is exact, and depends on nothing but the row, the chain and `noise`. `logits` is not modified.
template <detail::place On, class Chain, detail::batch_view Logits>
void sample(On&& on, const Chain& chain, const Logits& logits, const rng& noise, const sample_outputs& out) {
  const auto input = detail::as_batch("logits", logits);
  const detail::call_checker call = detail::check_call(on, chain, "logits", input, noise);
  call.require_rows("tokens", out.tokens);
  if (out.logprobs.given()) call.require_rows("logprobs", out.logprobs);
  if (out.status.given()) call.require_rows("status", out.status);
  const int count = input.scores.count;
  detail::require_apart(
      {detail::footprint_of("logits", input.scores), detail::footprint_of("tokens", out.tokens, count),
       detail::footprint_of("logprobs", out.logprobs, count), detail::footprint_of("status", out.status, count)});
  detail::executor_of<On>::run(on, chain, input, detail::sample_job<detail::batch_results>{noise, {out}});
}

/// The same, for the tokens alone.
template <detail::place On, class Chain, detail::batch_view Logits, std::convertible_to<detail::id_output> Tokens>
void sample(On&& on, const Chain& chain, const Logits& logits, const rng& noise, Tokens&& tokens) {
  llmkit::sample(on, chain, logits, noise, sample_outputs{.tokens = static_cast<Tokens&&>(tokens)});
}

}  // namespace llmkit
