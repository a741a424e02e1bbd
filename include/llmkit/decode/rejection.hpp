// Rejection sampling (Leviathan et al., 2023; Chen et al., 2023), as a method of `draft_job`.
//
// A token that was drafted from q stands with probability min(1, p / q). Otherwise the token is drawn from what p has
// in excess of q. Together that is an exact draw from p.
#pragma once

#include <cfloat>
#include <cmath>
#include <llmkit/decode/draft_job.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit::detail {

/// Finds the scales of one position's draft logits. Its chain is empty.
struct scale_job {
  rng noise;
  id_output accepted;
  int position = 0;
  softmax_scale* scales = nullptr;

  template <class Team, class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE window window_of(const Team& /*team*/, const batch<T>& input, int row) const {
    return {0, draft_reaches(accepted, row, position) ? input.scores.width : 0};
  }

  template <class Team, class T>
  LLMKIT_DETAIL_INLINE static void skip(const Team& /*team*/, const batch<T>& /*input*/, int /*row*/) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return true; }
  LLMKIT_DETAIL_INLINE static void prepare(row_storage& /*shared*/, int /*row*/) {}

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status /*status*/) const {
    const softmax_scale scale{row.best, row.best == removed ? 0 : log_of(row.total_mass())};
    if (row.team.thread_rank() == 0) scales[row.steps.row()] = scale;
  }
};

template <>
struct job_kernels<scale_job> {
  template <class On, class Chain, class T>
  static void launch(On& on, const Chain& /*empty*/, const batch<T>& input, const scale_job& job) {
    launch_job(on, llmkit::chain(), input, job);
  }
};

/// One row of the draft's logits. An id outside it has no probability.
struct draft_row {
  const any_scores<const void>* scores = nullptr;
  int index = 0;
  int width = 0;
  softmax_scale scale;

  [[nodiscard]] LLMKIT_DETAIL_INLINE float logprob_of(int id) const {
    if (id < 0 || id >= width) return removed;
    const float score = scores->with_row(index, [&]<class T>(const T* row) { return widen<T>(load_bits(row + id)); });
    return scale.logprob_of(clean(score));
  }
};

/// The handicap that leaves each entry the weight `p - q`, or none.
struct less_the_draft {
  static constexpr float least_winner = -FLT_MAX;

  draft_row draft;
  float log_total = 0;  ///< Of the target's row.

  LLMKIT_DETAIL_INLINE float operator()(float below_best, int id) const {
    if (below_best == removed) return removed;
    const float log_ratio = draft.logprob_of(id) - (below_best - log_total);
    return log_ratio < 0 ? below_best + fast_log(-expm1f(log_ratio)) : removed;
  }
};

struct rejection {
  any_scores<const void> draft_logits;  ///< Of one position.
  const softmax_scale* scales = nullptr;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return true; }

  /// The draft may have been drawn with the plain noise, and the verdict must not depend on that.
  [[nodiscard]] LLMKIT_DETAIL_INLINE static row_noise noise_from(const row_noise& plain) { return plain.apart(); }

  template <class Row>
  LLMKIT_DETAIL_INLINE draw_outcome draw(Row& row) const {
    const step_set stateful = row.steps.stateful(row.team);
    const int token = token_of(row);
    update_state(row, stateful, token);
    return {token, removed, row.is_refused};
  }

 private:
  template <class Row>
  LLMKIT_DETAIL_INLINE int token_of(Row& row) const {
    const int drafted = row.shared().given_id;
    // With no drafted token the row is empty, and the draw is from p itself.
    const int index = row.steps.row();
    const draft_row draft =
        drafted < 0 ? draft_row{} : draft_row{&draft_logits, index, draft_logits.width, scales[index]};
    // A token that q cannot have drawn shows that q is not the draft's, and no verdict would be exact.
    if (drafted >= 0 && draft.logprob_of(drafted) == removed) row.refuse();
    const walk_end end = walk(row, walk_goal{.rules = row.steps.rules(), .reads_total = true});
    if (is_dead(row, end)) return dead_token;
    if (end.listed == 0) return on_wide(row, draft, drafted);
    return row.in_first_warp() ? on_list(list_left(row, end), row.shared().noise, draft, drafted) : dead_token;
  }

  LLMKIT_DETAIL_INLINE static bool stands(const row_noise& noise, const draft_row& draft, int drafted, float logprob) {
    return draft.width > 0 && logprob != removed &&
           noise.coin() < fast_exp(smaller(logprob - draft.logprob_of(drafted), 0.0f));
  }

  /// If only rounding made p fall short of q, no entry is in excess, and the draw is from p.
  template <class Row>
  LLMKIT_DETAIL_INLINE static int on_wide(const Row& row, const draft_row& draft, int drafted) {
    const row_noise& noise = row.shared().noise;
    const softmax_scale scale{row.best, log_of(row.total_mass())};
    const key entry = drafted >= 0 && drafted < row.width ? make_key(row.base_score(drafted), drafted) : 0;
    const float score = entry >= row.floor ? row.mapped(score_of(entry)) : removed;
    if (stands(noise, draft, drafted, scale.logprob_of(score))) return drafted;
    LLMKIT_DETAIL_NO_UNROLL
    for (less_the_draft excess{draft, scale.log_total};; excess.draft.width = 0) {
      if (const int id = gumbel_max<Row, less_the_draft>(row, noise, excess).run(); id != last_id) return id;
      if (excess.draft.width == 0) return row.best_tile * tile_width;  // a faulty stage must not lead to a wild read
    }
  }

  template <class List>
  LLMKIT_DETAIL_INLINE static int on_list(const List& list, const row_noise& noise, const draft_row& draft,
                                          int drafted) {
    const softmax_scale scale{list.best(), log_of(list.total_mass())};
    key entry = make_key(removed, drafted);
    for_each_index(list.team(), list.size(), [&](int i) {
      if (list.id(i) == drafted) entry = make_key(list.score(i), drafted);
    });
    if (stands(noise, draft, drafted, scale.logprob_of(score_of(list.team().max(entry))))) return drafted;
    const less_the_draft excess{draft, scale.log_total};
    key leader = 0;
    for_each_index(list.team(), list.size(), [&](int i) {
      leader = larger(leader, gumbel_key(noise, excess(list.score(i) - scale.best, list.id(i)), list.id(i)));
    });
    leader = list.team().max(leader);
    if (leader >= lowest_live_key) return id_of(leader);
    return detail::draw(list, [&](int i) { return log_variable(noise, list.id(i)); }).id;
  }
};

}  // namespace llmkit::detail
