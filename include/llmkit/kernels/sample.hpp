// `sample`'s part in the wide engine.
#pragma once

#include <llmkit/engine/wide/draw/draw.hpp>
#include <llmkit/engine/wide/token_scorer.hpp>
#include <llmkit/kernels/shared_slots.hpp>

namespace llmkit::detail {

/// The states of a batch that rows find through slots, for `shares_slot`.
struct state_guard {
  slot_map slots;
  param<int> live_rows;
  int rows = 0;
};

/// Finds the rank of a drawn token and the row's first entries, after the chain or, if `raw`, before it.
struct drawn_token_scorer {
  const token_scorer* scorer = nullptr;  ///< Null if nothing of this is wanted.
  bool raw = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_wanted() const { return scorer != nullptr; }

  /// Collective. The first thread knows `token`.
  template <class Row>
  LLMKIT_DETAIL_INLINE void operator()(const Row& row, const walk_end& end, int token) const {
    token = share_token(row.team, token);
    const row_storage& s = row.shared();
    if (raw && s.has_raw_maxima && row.base_maps == 0 && token >= 0 && end.listed >= larger(scorer->top(), 1)) {
      if (row.in_first_warp()) scorer->score_input_from_list(row, end.listed, token, s.raw_log_total);
    } else {
      score_on_full_path(*this, row, end, token);
    }
  }

 private:
  template <class Row>
  LLMKIT_DETAIL_OUTLINE static void score_on_full_path(drawn_token_scorer self, Row row, walk_end end, int token) {
    row.may_give_way = row.has_died = false;
    const float log_total = row.shared().raw_log_total;
    const bool has_raw_maxima = self.raw && row.shared().has_raw_maxima;
    if (self.raw) row.steps.clear();
    if (has_raw_maxima) {
      forget_walk(row);
      adopt_summaries(row, row.summaries);
    } else if (self.raw) {
      start_again(row, self.scorer->reads_total());
    }

    if (self.raw || end.listed == 0) {
      self.scorer->walk_and_score(row, 0, token, has_raw_maxima ? &log_total : nullptr);
    } else if (row.in_first_warp()) {
      self.scorer->score(list_left(row, end), row.steps.row(), token);
    }
    row.team.sync();
  }
};

/// Collective, after the first pass. If that has summed the bare input, notes the total for `drawn_token_scorer`, and
/// takes in the maps that it left out for this.
template <class Row>
LLMKIT_DETAIL_INLINE void note_raw_total(Row& row) {
  if (!row.has_sums || (row.base_maps | row.lead_maps) != 0) return;
  if (row.best != removed) {
    const float log_total = log_of(row.mass_of_tiles(lowest_live_key));
    if (row.team.thread_rank() == 0) {
      row.shared().raw_log_total = log_total;
      row.shared().has_raw_maxima = true;
    }
  }
  if (summary_for(row, row.steps.rules(), false) == summary::maxima) row.expect(summary::maxima);
  if (!has_deferred_maps(row)) take_maps_before(row, row.steps.rules());
}

/// Where `sample` writes. Without `Scores`, the kernel has no code for ranks, top lists and raw figures.
template <bool Scores>
struct batch_results {
  batch_results(const id_output& drawn, const score_outputs& out, bool is_raw)
      : has_scores(out.ranks.given() || token_scorer{out}.top() > 0 || (is_raw && out.logprobs.given())),
        has_logprob(!is_raw && (out.logprobs.given() || has_scores)),
        raw(is_raw),
        tokens(drawn),
        logprobs(has_scores ? output_array<float>() : out.logprobs),
        status(out.status),
        scorer{out} {}

  // What every draw reads lies together: each line of a kernel's arguments is a miss in the constant cache.
  bool has_scores;
  bool has_logprob;  ///< Whether the figures are of the row that the chain leaves, so that no cut may be left open.
  bool raw;
  id_output tokens;
  output_array<float> logprobs;  ///< Left out if the scorer writes them.
  output_array<row_status> status;
  token_scorer scorer;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_logprob() const { return has_logprob; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE auto after_draw() const {
    if constexpr (Scores) {
      return drawn_token_scorer{wants_scores() ? &scorer : nullptr, raw};
    } else {
      return nothing_more{};
    }
  }

  LLMKIT_DETAIL_INLINE void write(int row, int token, float logprob, row_status flags) const {
    tokens.write(row, token);
    logprobs.write(row, logprob);
    status.write(row, flags);
  }

  LLMKIT_DETAIL_INLINE void pad(int row) const {
    write(row, -1, removed, row_status::ok);
    if constexpr (Scores) scorer.pad(row);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool wants_scores() const { return Scores && has_scores; }
};

template <class Results>
struct sample_job {
  static constexpr bool walks_and_draws = true;
  static constexpr bool may_score = std::same_as<Results, batch_results<true>>;

  rng noise;
  Results results;
  state_guard states = {};

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return results.wants_logprob(); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_raw_total() const
    requires may_score
  {
    return results.after_draw().is_wanted() && results.raw;
  }
  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    shared.noise = row_noise(noise, row);
    if constexpr (may_score) {
      shared.has_raw_maxima = false;
      shared.raw_log_total = 0;
    }
  }

  LLMKIT_DETAIL_INLINE void pad(int row) const { results.pad(row); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool only_draws() const { return !results.after_draw().is_wanted(); }

  LLMKIT_DETAIL_INLINE void write(int row, const draw_outcome& drawn, row_status status) const {
    results.write(row, drawn.token, drawn.logprob, status | drawn.status());
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const int index = row.steps.row();
    if constexpr (may_score) {
      if (reads_raw_total()) note_raw_total(row);
    }
    if (row.steps.stateful(row.team) != 0) {
      const int count = smaller(states.rows, states.live_rows[0]);
      if (shares_slot(row.team, states.slots, index, count, [](int /*row*/) { return true; })) row.refuse();
    }
    const draw_outcome drawn = walk_and_draw(row, reads_total(), results.after_draw());
    if (row.team.thread_rank() == 0) write(index, drawn, status);
  }
};

}  // namespace llmkit::detail
