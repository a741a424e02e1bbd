// Finds the log-probabilities and ranks of a list of tokens in a row.
#pragma once

#include <cstdint>
#include <llmkit/core/list.hpp>
#include <llmkit/core/output_table.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/wide/row.hpp>

namespace llmkit::detail {

/// A key with a column of the list in its lowest bits, so that a token which is listed twice does not tie.
LLMKIT_DETAIL_INLINE key with_column(key entry, int column) {
  static_assert(std::int64_t{max_width} * max_top == std::int64_t{1} << 32, "an id and a column fill half a key");
  return entry >> 32 << 32 | (static_cast<std::uint32_t>(entry) * max_top + static_cast<std::uint32_t>(column));
}

/// The position of the first of `count` descending keys that `entry` reaches. It reaches the last.
LLMKIT_DETAIL_INLINE int first_reached(const key* descending, int count, key entry) {
  int first = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int last = count - 1; first < last;) {
    const int middle = (first + last) / 2;
    const bool reaches = entry >= descending[middle];
    last = reaches ? middle : last;
    first = reaches ? first : middle + 1;
  }
  return first;
}

struct list_scorer {
  id_list tokens = {};
  output_table<output_array<float>> logprobs = {};
  output_table<id_output> ranks = {};

  /// For one thread.
  LLMKIT_DETAIL_INLINE void pad(int row) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int column = 0; column < tokens.width(); ++column) write(row, column, removed, 0);
  }

  /// Collective. The log-probabilities are look-ups, and all ranks take one visit to the tiles that hold better
  /// entries.
  template <class Row>
  LLMKIT_DETAIL_INLINE void score_on_wide(const Row& row, float log_total) const {
    if (tokens.width() == 0) return;
    const id_view own = tokens[row.steps.row()];
    score_found(row, log_total, [&](int column) { return row.look_up(own.given() ? own[column] : -1); });
  }

  /// Collective. `score_on_wide` for the entries that `find(column)` gives, which the row need not hold.
  template <class Row, class Find>
  LLMKIT_DETAIL_INLINE void score_found(const Row& row, float log_total, Find find) const {
    const int index = row.steps.row();
    key lowest = no_edge;
    row.team.sync();  // the storage may still be in use
    for_each_index(row.team, tokens.width(), [&](int column) {
      const found_entry found = find(column);
      logprobs.write(index, column, found.score - row.best - log_total);
      if (found.score != removed) lowest = smaller(lowest, found.base_key);
      row.shared().walk().ranks.listed[column] = with_column(found.score != removed ? found.base_key : 0, column);
    });
    if (ranks.given()) rank_listed(row, least_across(row.team, lowest));
    row.team.sync();
  }

  /// Collective over one warp.
  template <class Shortlist>
  LLMKIT_DETAIL_INLINE void score_on_list(const Shortlist& list, int row, float log_total) const {
    const id_view own = tokens[row];
    for_each_index(list.team(), tokens.width(), [&](int column) {
      const std::int64_t id = own.given() ? own[column] : -1;
      int at = 0;
      LLMKIT_DETAIL_NO_UNROLL
      while (at < list.size() && list.id(at) != id) ++at;
      const float score = at < list.size() ? list.score(at) : removed;
      write(row, column, score - list.best() - log_total, score != removed ? at + 1 : 0);
    });
  }

 private:
  /// Collective. Sorts the listed keys, and counts the row's entries between each and the one before it. `lowest` is
  /// the least that is live.
  template <class Row>
  LLMKIT_DETAIL_INLINE void rank_listed(const Row& row, key lowest) const {
    rank_phase& memory = row.shared().walk().ranks;
    const int count = tokens.width();
    row.team.sync();
    for_each_rank(row.team, memory.listed, count, [&](key entry, int position) { memory.sorted[position] = entry; });
    row.team.sync();

    // With few tokens a whole warp would wait for one counter, so its lanes get copies.
    const int copies = smaller(Row::team_type::warp_size, rank_phase::counter_capacity / count);
    const int own_copy = row.team.thread_rank() % copies;
    for_each_index(row.team, count * copies, [&](int i) { memory.counters[i] = 0; });
    row.team.sync();
    if (lowest != no_edge) {
      row.visit_down_to(lowest, [&](typename Row::part scores) {
        scores.from(lowest).for_each([&](int i) {
          const key entry = with_column(make_key(scores.at(i), scores.id(i)), max_top - 1);
          row.team.fetch_add(memory.counters[first_reached(memory.sorted, count, entry) * copies + own_copy], 1);
        });
      });
    }

    for_each_index(row.team, count, [&](int position) {
      const key entry = memory.sorted[position];
      const int end = entry >= lowest_live_key ? (position + 1) * copies : 0;
      std::uint32_t rank = 0;
      for (int i = 0; i < end; ++i) rank += memory.counters[i];
      ranks.write(row.steps.row(), static_cast<int>(entry % max_top), rank);
    });
  }

  LLMKIT_DETAIL_INLINE void write(int row, int column, float logprob, int rank) const {
    logprobs.write(row, column, logprob);
    ranks.write(row, column, rank);
  }
};

}  // namespace llmkit::detail
