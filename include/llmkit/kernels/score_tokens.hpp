// `score_tokens`'s part in the wide engine.
#pragma once

#include <llmkit/engine/wide/list_scorer.hpp>
#include <llmkit/engine/wide/token_scorer.hpp>

namespace llmkit::detail {

/// One token of each row, and the top list. Perplexity needs no more.
struct score_job {
  rng noise;
  input_array tokens;
  token_scorer scorer;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return scorer.reads_total(); }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    shared.given_id = tokens.given() ? tokens.read<int>(row) : -1;
  }

  LLMKIT_DETAIL_INLINE void pad(int row) const {
    scorer.pad(row);
    scorer.out.status.write(row, row_status::ok);
  }

  template <class Row, class Further = no_further_scores>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status, const Further& further = {}) const {
    if (row.steps.stateful(row.team) != 0) row.refuse();  // they came in through `row_chains`
    const bool is_dead = scorer.walk_and_score(row, row.steps.rules(), row.shared().given_id, nullptr, further);
    if (row.team.thread_rank() != 0) return;
    if (is_dead) further.pad(row.steps.row());
    scorer.out.status.write(row.steps.row(), is_dead ? status | row.dead_status() : status);
  }
};

/// The row's entropy, and a list of tokens. Without `Lists`, the kernel has no code for those.
template <bool Lists>
struct further_scores {
  output_array<float> entropy;
  list_scorer listed;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return Lists && listed.logprobs.given(); }

  LLMKIT_DETAIL_INLINE void pad(int row) const {
    entropy.write(row, 0);
    if constexpr (Lists) listed.pad(row);
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void score_on_wide(Row& row, [[maybe_unused]] float log_total) const {
    write_entropy(row.team, row.steps.row(), wide_reader(row));  // first, since the list takes the moments' storage
    if constexpr (Lists) listed.score_on_wide(row, log_total);
  }

  template <class Shortlist>
  LLMKIT_DETAIL_INLINE void score_on_list(const Shortlist& list, int row, [[maybe_unused]] float log_total) const {
    if (list.best() == removed) return;
    write_entropy(list.team(), row, list);
    if constexpr (Lists) listed.score_on_list(list, row, log_total);
  }

 private:
  template <class Team, class Reader>
  LLMKIT_DETAIL_INLINE void write_entropy(const Team& team, int row, Reader&& reader) const {
    if (!entropy.given()) return;
    const float nats = reader.measure(stats::entropy).stats.entropy;
    if (team.thread_rank() == 0) entropy.write(row, nats);
  }
};

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the engine calls a job by its own type
template <bool Lists>
struct score_tokens_job : score_job {
  further_scores<Lists> further;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const {
    return score_job::reads_total() || further.reads_total();
  }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_entropy() const { return further.entropy.given(); }

  LLMKIT_DETAIL_INLINE void pad(int row) const {
    score_job::pad(row);
    further.pad(row);
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    score_job::finish(row, status, further);
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace llmkit::detail
