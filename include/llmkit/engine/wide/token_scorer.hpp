// Finds one token's log-probability and rank in a row, and lists the row's first entries.
#pragma once

#include <llmkit/core/token_outputs.hpp>
#include <llmkit/engine/wide/walk.hpp>

namespace llmkit::detail {

static_assert(max_top <= candidate_capacity);

/// For a caller of `walk_and_score` who reads nothing else off the row.
struct no_further_scores {
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }
  LLMKIT_DETAIL_INLINE static void pad(int /*row*/) {}
  template <class Row>
  LLMKIT_DETAIL_INLINE static void score_on_wide(Row& /*row*/, float /*log_total*/) {}
  template <class Shortlist>
  LLMKIT_DETAIL_INLINE static void score_on_list(const Shortlist& /*list*/, int /*row*/, float /*log_total*/) {}
};

/// Writes all of `out` but its status and its entropy.
struct token_scorer {
  score_outputs out;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int top() const { return larger(out.top_ids.width(), out.top_logprobs.width()); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const {
    return out.logprobs.given() || out.top_logprobs.given();
  }

  /// For one thread.
  LLMKIT_DETAIL_INLINE void pad(int row) const {
    write_token(row, removed, 0);
    LLMKIT_DETAIL_NO_UNROLL
    for (int rank = 0; rank < top(); ++rank) write_top(row, rank, -1, removed);
  }

  /// Collective. Runs `rules` on a wide row, and scores `id` in what is left. The first warp learns if that is nothing.
  /// `known_log_total` spares a row with no rules its sums. `further` sees the row before it is cut to the top list.
  template <class Row, class Further = no_further_scores>
  LLMKIT_DETAIL_INLINE bool walk_and_score(Row& row, step_set rules, int id, const float* known_log_total = nullptr,
                                           const Further& further = {}) const {
    const bool wants_total = reads_total() || further.reads_total();
    walk_end end;
    bool was_wide = false;
    float log_total = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (walk_goal goal{.rules = rules, .reads_total = wants_total};; goal = walk_goal{.most_entries = top()}) {
      end = walk(row, goal);
      if (was_wide || end.listed > 0 || row.best == removed) break;
      was_wide = true;
      if (wants_total) log_total = known_log_total != nullptr ? *known_log_total : log_of(row.total_mass());
      score_on_wide(row, id, log_total);
      further.score_on_wide(row, log_total);
    }

    if (end.listed == 0) {
      if (row.best == removed && row.team.thread_rank() == 0) write_token(row.steps.row(), removed, 0);
      list_all_that_is_left(row, log_total);
    } else if (row.in_first_warp()) {
      const auto list = list_left(row, end);
      if (!was_wide) {
        log_total = score_on_list(list, row.steps.row(), id);
        further.score_on_list(list, row.steps.row(), log_total);
      }
      list_top(list, row.steps.row(), log_total);
    }
    return is_dead(row, end);
  }

  /// Collective over one warp, for a chain that has ended on a shortlist.
  template <class Shortlist>
  LLMKIT_DETAIL_INLINE void score(const Shortlist& list, int row, int id) const {
    list_top(list, row, score_on_list(list, row, id));
  }

  /// Collective over one warp. Scores `id` in the input, whose first `count` entries are those that the shortlist
  /// started with. They include `id` and the top list.
  template <class Row>
  LLMKIT_DETAIL_INLINE void score_input_from_list(const Row& row, int count, int id, float log_total) const {
    const int* ids = row.shared().list().first_ids;
    for_each_index(row.team.warp(), count, [&](int rank) {
      if (rank >= top() && ids[rank] != id) return;
      const float logprob = row.input_score(ids[rank]) - row.best_base - log_total;
      if (rank < top()) write_top(row.steps.row(), rank, ids[rank], logprob);
      if (ids[rank] == id) write_token(row.steps.row(), logprob, rank + 1);
    });
  }

 private:
  template <class Row>
  LLMKIT_DETAIL_INLINE void score_on_wide(const Row& row, int id, float log_total) const {
    if (!out.logprobs.given() && !out.ranks.given()) return;
    const found_entry own = row.look_up(id);
    const int rank = own.score != removed && out.ranks.given() ? row.count_down_to(own.base_key) : 0;
    if (row.team.thread_rank() == 0) write_token(row.steps.row(), own.score - row.best - log_total, rank);
  }

  /// Returns the logarithm of the list's mass.
  template <class Shortlist>
  LLMKIT_DETAIL_INLINE float score_on_list(const Shortlist& list, int row, int id) const {
    const float log_total = log_of(list.total_mass());
    key own = 0;
    for_each_index(list.team(), list.size(), [&](int i) {
      if (list.id(i) == id && list.score(i) != removed) own = static_cast<key>(i) + 1;
    });
    const auto rank = static_cast<int>(list.team().max(own));
    if (list.team().thread_rank() == 0) {
      write_token(row, rank > 0 ? list.score(rank - 1) - list.best() - log_total : removed, rank);
    }
    return log_total;
  }

  template <class Shortlist>
  LLMKIT_DETAIL_INLINE void list_top(const Shortlist& list, int row, float log_total) const {
    for_each_index(list.team(), top(), [&](int rank) {
      const bool is_live = rank < list.size() && list.score(rank) != removed;
      write_top(row, rank, is_live ? list.id(rank) : -1,
                is_live ? list.score(rank) - list.best() - log_total : removed);
    });
  }

  /// For a wide row that has at most `top()` entries left.
  template <class Row>
  LLMKIT_DETAIL_INLINE void list_all_that_is_left(const Row& row, float log_total) const {
    if (top() == 0) return;
    const int index = row.steps.row();
    const int count = row.best == removed ? 0 : smaller(row.gather(row.floor), candidate_capacity);
    for_each_rank(row.team, row.shared().search().candidates, count, [&](key entry, int rank) {
      const float score = row.mapped(score_of(entry));
      if (rank < top()) write_top(index, rank, score != removed ? id_of(entry) : -1, score - row.best - log_total);
    });
    for_each_index(row.team, top() - count, [&](int i) { write_top(index, count + i, -1, removed); });
  }

  LLMKIT_DETAIL_INLINE void write_token(int row, float logprob, int rank) const {
    out.logprobs.write(row, logprob);
    if (out.ranks.given()) out.ranks.write(row, rank);
  }

  LLMKIT_DETAIL_INLINE void write_top(int row, int rank, int id, float logprob) const {
    out.top_ids.write(row, rank, id);
    out.top_logprobs.write(row, rank, logprob);
  }
};

}  // namespace llmkit::detail
