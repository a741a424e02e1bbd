// `score_tokens`'s part in the wide engine.
#pragma once

#include <llmkit/engine/wide/token_scorer.hpp>

namespace llmkit::detail {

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
    if (row.steps.stateful(row.team) != 0) row.refuse();  // they came in through `row_chains`
    const bool is_dead = scorer.walk_and_score(row, row.steps.rules(), row.shared().given_id);
    if (row.team.thread_rank() == 0)
      scorer.out.status.write(row.steps.row(), is_dead ? status | row.dead_status() : status);
  }
};

}  // namespace llmkit::detail
