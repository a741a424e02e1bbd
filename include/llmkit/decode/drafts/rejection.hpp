// Rejection sampling (Leviathan et al., 2023; Chen et al., 2023), as a method of `node_job`.
//
// A token that was drafted from q stands with probability min(1, p / q). Otherwise the token is drawn from what p has
// in excess of q. Together that is an exact draw from p.
//
// Block verification (Sun et al., 2024) lets a likely token make up for an unlikely one before it. The root has the
// weight w = 1, and each further node min(1, w p / q). Every node draws from what w p has in excess of q, or with the
// weight 1 - w draws nothing. The draft stands up to the last node that drew a token.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/decode/drafts/draft_model.hpp>

namespace llmkit::detail {

/// The handicap that leaves each entry the weight `p - q`, or none.
struct less_the_draft {
  draft_row draft;
  float log_total = 0;  ///< Of the target's row. A larger one scales p down.
  float least_winner = -FLT_MAX;

  LLMKIT_DETAIL_INLINE float operator()(float below_best, int id) const {
    if (below_best == removed) return removed;
    const float log_ratio = draft.logprob_of(id) - (below_best - log_total);
    return log_ratio < 0 ? below_best + fast_log(-expm1f(log_ratio)) : removed;
  }
};

// What the target's chain has left, in its two forms. All members are collective. `race` gives the winner of a draw
// with a handicap, or `last_id`.

template <class Row>
struct wide_target {
  const Row& row;

  [[nodiscard]] LLMKIT_DETAIL_INLINE softmax_scale scale() const { return {row.best, log_of(row.total_mass())}; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int some_id() const { return row.best_tile * tile_width; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float score(int id) const {
    const key entry = id < row.width ? make_key(row.base_score(id), id) : 0;
    return entry >= row.floor ? row.mapped(score_of(entry)) : removed;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int race(const row_noise& noise, const less_the_draft& excess) const {
    return gumbel_max<Row, less_the_draft>(row, noise, excess).run();
  }
};

template <class List>
struct listed_target {
  List list;

  [[nodiscard]] LLMKIT_DETAIL_INLINE softmax_scale scale() const { return {list.best(), log_of(list.total_mass())}; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int some_id() const { return list.id(0); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float score(int id) const {
    key entry = make_key(removed, id);
    for_each_index(list.team(), list.size(), [&](int i) {
      if (list.id(i) == id) entry = make_key(list.score(i), id);
    });
    return score_of(list.team().max(entry));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int race(const row_noise& noise, const less_the_draft& excess) const {
    const float best = list.best();
    key leader = make_key(excess.least_winner, last_id);
    for_each_index(list.team(), list.size(), [&](int i) {
      leader = larger(leader, gumbel_key(noise, excess(list.score(i) - best, list.id(i)), list.id(i)));
    });
    return id_of(list.team().max(leader));
  }
};

enum class rejection_pass : std::uint8_t {
  by_token,
  weigh_block,  ///< It only notes `ln(p / q)` of each drafted token.
  by_block,
};

struct rejection {
  static constexpr bool reads_draft_model = false;

  draft_model model;
  rejection_pass pass = rejection_pass::by_token;
  float* log_ratios = nullptr;  ///< For each row of the launch.

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return true; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool needs_drafted_token() const { return pass == rejection_pass::weigh_block; }

  /// The draft may have been drawn with the plain noise, and the verdict must not depend on that.
  [[nodiscard]] LLMKIT_DETAIL_INLINE static row_noise noise_from(const row_noise& plain) { return plain.apart(); }

  template <class Row>
  LLMKIT_DETAIL_INLINE draw_outcome draw(Row& row, const node_place& place) const {
    const step_set stateful = row.steps.stateful(row.team);
    const int token = token_of(row, place);
    update_state(row, stateful, token);
    return {token, removed, row.is_refused};
  }

 private:
  /// No noise lets an entry win against a node's weight below this.
  static constexpr float least_log_weight = -64;

  template <class Row>
  LLMKIT_DETAIL_INLINE int token_of(Row& row, const node_place& place) const {
    const int drafted = row.shared().given_id;
    // With no drafted token q is empty, and the draw is from p itself.
    draft_row q;
    if (drafted >= 0)
      q = {&model, model.is_kept ? place.kept_row : place.draft_row, model.scores.width, model.scales[place.kept_row]};
    // A token that q cannot have drawn shows that q is not the draft's, and no verdict would be exact.
    if (model.columns.is_faulty(row.team) || (drafted >= 0 && q.logprob_of(drafted) == removed)) row.refuse();

    const walk_end end = walk(row, walk_goal{.rules = row.steps.rules(), .reads_total = true});
    if (end.listed > 0 && !row.in_first_warp()) return dead_token;
    if (is_dead(row, end)) return decide_dead(row, place);
    if (end.listed == 0) return decide(row, wide_target<Row>{row}, q, place);
    return decide(row, listed_target<decltype(list_left(row, end))>{list_left(row, end)}, q, place);
  }

  /// As if all of p lay on `dead_token`.
  template <class Row>
  LLMKIT_DETAIL_INLINE int decide_dead(const Row& row, const node_place& place) const {
    if (pass == rejection_pass::weigh_block) return note_ratio(row, place, removed);
    return row.shared().noise.coin() < fast_exp(log_weight(place, place.depth)) ? dead_token : undecided;
  }

  template <class Row, class Target>
  LLMKIT_DETAIL_INLINE int decide(const Row& row, const Target& p, const draft_row& q, const node_place& place) const {
    const row_noise& noise = row.shared().noise;
    const int drafted = row.shared().given_id;
    const float own_weight = log_weight(place, place.depth);
    if (pass == rejection_pass::by_block) {
      // A node of weight 1 always draws a token, and so those before it need not.
      if (own_weight < least_log_weight || (drafted >= 0 && log_weight(place, place.depth + 1) == 0)) return undecided;
    }
    const softmax_scale scale = p.scale();
    if (pass != rejection_pass::by_block && drafted >= 0) {
      const float log_ratio = scale.logprob_of(p.score(drafted)) - q.logprob_of(drafted);
      if (pass == rejection_pass::weigh_block) return note_ratio(row, place, log_ratio);
      if (noise.coin() < fast_exp(smaller(log_ratio, 0.0f))) return drafted;
    }

    less_the_draft excess{q, scale.log_total - own_weight};
    if (own_weight < 0) {
      // To draw nothing is one more entry of the race, so the excess need not be summed.
      const float gumbel = -fast_log(-log1pf(-noise.coin()));
      excess.least_winner = larger(fast_log(-expm1f(own_weight)) + excess.log_total + gumbel, -FLT_MAX);
    }
    // If only rounding made p fall short of q, no entry is in excess, and the draw is from p.
    LLMKIT_DETAIL_NO_UNROLL
    for (;; excess.draft.width = 0) {
      if (const int id = p.race(noise, excess); id != last_id) return id;
      if (own_weight < 0) return undecided;
      if (excess.draft.width == 0) return p.some_id();  // a faulty stage must not lead to a wild read
    }
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE int note_ratio(const Row& row, const node_place& place, float log_ratio) const {
    if (row.team.thread_rank() == 0) log_ratios[place.launch_row] = log_ratio;
    return undecided;
  }

  /// Of the node at `depth` in the same draft.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float log_weight(const node_place& place, int depth) const {
    if (pass != rejection_pass::by_block) return 0;
    float weight = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = 0; i < depth; ++i) weight = smaller(weight + log_ratios[place.launch_row - place.depth + i], 0.0f);
    return weight;
  }
};

}  // namespace llmkit::detail
