// Draws one token from each row.
#pragma once

#include <llmkit/core/arrays.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/draw.hpp>
#include <llmkit/engine/wide/token_scorer.hpp>
#include <llmkit/engine/wide/update_state.hpp>
#include <llmkit/engine/wide/walk.hpp>
#include <llmkit/kernels/shared_slots.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/ops/check_scores.hpp>
#include <llmkit/runtime/executor.hpp>

namespace llmkit {

namespace detail {

/// The states of a batch that rows find through slots, for `shares_slot`.
struct state_guard {
  slot_map slots;
  param<int> live_rows;
  int rows = 0;
};

/// Where `sample` writes. Without `Scores`, the kernel has no code for ranks, top lists and raw figures.
template <bool Scores>
struct batch_results {
  id_output tokens;
  token_scorer scorer;
  bool raw = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_scores() const {
    return Scores && (scorer.out.ranks.given() || scorer.top() > 0 || (raw && scorer.out.logprobs.given()));
  }

  /// Whether the figures are of the row that the chain leaves, so that no cut may be left open.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_logprob() const {
    return !raw && (scorer.out.logprobs.given() || wants_scores());
  }

  LLMKIT_DETAIL_INLINE void write(int row, int token, float logprob, row_status status) const {
    tokens.write(row, token);
    scorer.out.logprobs.write(row, logprob);
    scorer.out.status.write(row, status);
  }

  LLMKIT_DETAIL_INLINE void pad(int row) const {
    write(row, -1, removed, row_status::ok);
    if constexpr (Scores) scorer.pad(row);
  }

  /// Collective.
  template <class Row>
  LLMKIT_DETAIL_INLINE void score([[maybe_unused]] const Row& row, [[maybe_unused]] const draw_outcome& drawn) const {
    if constexpr (Scores) {
      if (wants_scores()) score_drawn(row, drawn);
    }
  }

 private:
  template <class Row>
  LLMKIT_DETAIL_OUTLINE void score_drawn(Row row, draw_outcome drawn) const {
    const int token = share_token(row.team, drawn.token);
    row.may_give_way = false;
    if (raw) {
      row.steps.clear();
      start_again(row, scorer.reads_total());
    }
    if (raw || drawn.end.listed == 0) {
      scorer.walk_and_score(row, 0, token);
    } else if (row.in_first_warp()) {
      scorer.score(list_left(row, drawn.end), row.steps.row(), token);
    }
    row.team.sync();
  }
};

template <class Results>
struct sample_job {
  rng noise;
  Results results;
  state_guard states = {};

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return results.wants_logprob(); }
  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const { shared.noise = row_noise(noise, row); }
  LLMKIT_DETAIL_INLINE void pad(int row) const { results.pad(row); }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const int index = row.steps.row();
    const step_set learners = row.steps.learners(row.team);
    if (learners != 0) {
      const int count = smaller(states.rows, states.live_rows[0]);
      if (shares_slot(row.team, states.slots, index, count, [](int /*row*/) { return true; })) row.refuse();
    }
    const draw_outcome drawn = walk_and_draw(row, reads_total());
    if (row.team.thread_rank() == 0) {
      results.write(index, drawn.token, drawn.logprob, drawn.token < 0 ? status | row.dead_status() : status);
    }
    results.score(row, drawn);
    update_state(row, learners, drawn.token);
  }
};

template <bool Scores, class On, class Chain, class T>
void sample_into(On& on, const Chain& chain, const batch<T>& input, const rng& noise, const sample_outputs& out) {
  const score_outputs scores{out.logprobs, out.ranks, out.top_ids, out.top_logprobs, out.status};
  call_checker call(on, input.scores.count, input.scores.width);
  call.reads_batch("logits", input);
  call.runs(chain, noise, chain_use::draws);
  call.writes("tokens", out.tokens);
  check_score_outputs(call, scores);
  const slot_map slots = call.require_own_states([&](int row) { return row < input.live_rows[0]; });
  executor<On>::run(on, chain, input,
                    sample_job<batch_results<Scores>>{
                        noise, {out.tokens, {scores}, out.raw}, {slots, input.live_rows, input.scores.count}});
}

}  // namespace detail

/// Runs `chain` on each row of `logits`, and draws a token from the softmax of what it leaves.
///
/// The draw is exact, and depends on nothing but the row, the chain and `noise`. `logits` is not modified.
template <detail::place On, class Chain, detail::batch_view Logits>
void sample(On&& on, const Chain& chain, const Logits& logits, const rng& noise, const sample_outputs& out) {
  detail::sample_into<true>(on, chain, detail::as_batch("logits", logits), noise, out);
}

/// Draws the tokens alone, which compiles sooner.
template <detail::place On, class Chain, detail::batch_view Logits, std::convertible_to<detail::id_output> Tokens>
void sample(On&& on, const Chain& chain, const Logits& logits, const rng& noise, Tokens&& tokens) {
  detail::sample_into<false>(on, chain, detail::as_batch("logits", logits), noise,
                             {.tokens = static_cast<Tokens&&>(tokens)});
}

}  // namespace llmkit
