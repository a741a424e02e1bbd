// The kernel that joins the figures of all slices into a row's token, log-probabilities, ranks, top list and entropy.
#pragma once

#include <cstddef>
#include <llmkit/kernels/score_tokens.hpp>
#include <llmkit/sharded/messages.hpp>

namespace llmkit::detail {

/// Where a row's results go. Any may be left out.
struct row_results {
  id_output tokens;
  token_scorer scorer;
  list_scorer listed = {};

  [[nodiscard]] LLMKIT_HOST_DEVICE figures_body body() const { return {scorer.top(), listed.tokens.width()}; }

  /// For one thread, and a row that has nothing to draw from.
  LLMKIT_DETAIL_INLINE void write_none(int row, int token, row_status status) const {
    if (tokens.given()) tokens.write(row, token);
    scorer.pad(row);
    listed.pad(row);
    scorer.out.entropy.write(row, 0);
    scorer.out.status.write(row, status);
  }
};

/// A block for each row.
struct merge_figures_work {
  static constexpr int max_threads = 256;

  mailbox<slice_figures> figures;
  param<int> live_rows;
  row_results results;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    const bool is_padding = row >= live_rows[0];
    const row_status status = figures.status_of(team.warp(), row);
    const slice_figures whole = merge(team.warp(), row);
    const bool is_dead = has(status, row_status::refused) || whole.best == removed;
    if (is_padding || is_dead) {
      if (team.thread_rank() != 0) return;
      return results.write_none(row, is_padding ? -1 : dead_token,
                                is_padding ? row_status::ok : status | row_status::dead);
    }

    const softmax_scale scale{whole.best, log_of(whole.total)};
    const score_outputs& out = results.scorer.out;
    if (team.thread_rank() == 0) {
      if (results.tokens.given()) results.tokens.write(row, id_of(whole.winner));
      if (out.ranks.given()) out.ranks.write(row, whole.score != removed ? whole.ahead : 0);
      out.logprobs.write(row, scale.logprob_of(whole.score));
      out.entropy.write(row, scale.log_total + rough_quotient(as_float(whole.depth), as_float(whole.total)));
      out.status.write(row, status);
    }
    merge_top_lists(team, row, scale);
    merge_token_lists(team, row, scale);
  }

 private:
  LLMKIT_DETAIL_INLINE static float as_float(mass sum) { return static_cast<float>(sum); }

  /// Collective over a warp.
  template <class Warp>
  [[nodiscard]] LLMKIT_DETAIL_INLINE slice_figures merge(const Warp& warp, int row) const {
    const auto largest = [&](auto value_of) {
      key own = 0;
      for_each_index(warp, figures.ranks, [&](int rank) { own = larger<key>(own, value_of(figures.head(rank, row))); });
      return warp.max(own);
    };
    slice_figures whole;
    whole.winner = largest([](const slice_figures& own) { return own.winner; });
    whole.best = score_of(largest([](const slice_figures& own) { return make_key(own.best, 0); }));
    whole.score = score_of(largest(
        [&](const slice_figures& own) { return make_key(own.winner == whole.winner ? own.score : removed, 0); }));
    for_each_index(warp, figures.ranks, [&](int rank) {
      const slice_figures& own = figures.head(rank, row);
      whole.ahead += own.ahead;
      const float weight = own.best != removed ? relative_weight(own.best, whole.best) : 0;
      if (weight == 0) return;
      const float total = as_float(own.total) * weight;
      whole.total += static_cast<mass>(total);
      whole.depth += static_cast<mass>(as_float(own.depth) * weight + total * (whole.best - own.best));
    });
    whole.total = warp.sum(whole.total);
    whole.depth = warp.sum(whole.depth);
    whole.ahead = warp.total(whole.ahead);
    return whole;
  }

  /// Each list is in rank order, so an entry's rank is the sum of its positions in them.
  template <class Team>
  LLMKIT_DETAIL_INLINE void merge_top_lists(const Team& team, int row, const softmax_scale& scale) const {
    const score_outputs& out = results.scorer.out;
    const int top = results.scorer.top();
    if (top == 0) return;
    const auto count_above = [&](key bound) {
      int count = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int rank = 0; rank < figures.ranks && count < top; ++rank)
        count += count_leading(figures.body(rank, row), top, [&](key entry) { return entry > bound; });
      return count;
    };
    const auto write = [&](int position, int id, float score) {
      out.top_ids.write(row, position, id);
      out.top_logprobs.write(row, position, scale.logprob_of(score));
    };
    for_each_index(team, figures.ranks * top, [&](int i) {
      const key* keys = figures.body(i / top, row);
      const key entry = keys[i % top];
      const int position = entry >= lowest_live_key ? count_above(entry) : top;
      if (position < top) write(position, id_of(entry), half_word<float>(keys, results.body().top_scores() + i % top));
    });
    const int live = count_above(lowest_live_key - 1);
    for_each_index(team, top - live, [&](int i) { write(live + i, -1, removed); });
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void merge_token_lists(const Team& team, int row, const softmax_scale& scale) const {
    const figures_body body = results.body();
    for_each_index(team, body.listed, [&](int column) {
      float below_best = removed;
      int ahead = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int rank = 0; rank < figures.ranks; ++rank) {
        const float best = figures.head(rank, row).best;
        if (best == removed) continue;
        const key* own = figures.body(rank, row);
        below_best = larger(below_best, half_word<float>(own, body.listed_scores() + column) + (best - scale.best));
        if (results.listed.ranks.given()) ahead += half_word<int>(own, body.listed_ranks() + column);
      }
      results.listed.logprobs.write(row, column, below_best - scale.log_total);
      results.listed.ranks.write(row, column, ahead);
    });
  }

  template <class Value>
  LLMKIT_DETAIL_INLINE static Value half_word(const key* body, int position) {
    return reinterpret_cast<const Value*>(body)[position];
  }
};

}  // namespace llmkit::detail
