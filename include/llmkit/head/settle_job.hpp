// The chain's kernel for a draw from hidden states. It is launched once before each round, and once after the last.
#pragma once

#include <cstdint>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/engine/wide/draw/direct_draw.hpp>
#include <llmkit/head/settle_in_cluster.hpp>
#include <llmkit/kernels/sample.hpp>

namespace llmkit::detail {

/// `Draw` is the job of `sample`, which runs on a row once that is settled.
template <class Draw>
struct settle_job {
  static constexpr bool uses_cluster = true;

  rng noise;
  Draw draw;
  head_rows rows;
  output_array<int> rescored;  ///< It holds the vocabulary's size to begin with.
  int round = 0;
  int rounds = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return draw.reads_total(); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_raw_total() const
    requires Draw::may_score
  {
    return draw.reads_raw_total();
  }
  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const { draw.prepare(shared, row); }

  /// No row is finished before the second launch, so that one need not wait to learn of it.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE window window_of(const Team& /*team*/, const batch<float>& input, int row) const {
    const bool is_open = round < 2 ? row < input.live_rows[0] : rows.progress[row].need != row_need::nothing;
    return {0, is_open ? input.scores.width : 0};
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void skip(const Team& team, const batch<float>& input, int row) const {
    if (round == rounds && team.thread_rank() == 0 && row >= input.live_rows[0]) draw.pad(row);
  }

  /// Collective over the cluster. Returns false if the row must be summarised.
  template <class Row>
  LLMKIT_DETAIL_INLINE bool run_in_cluster(const Row& row, cluster_draw<Row, float> parts) const {
    const int index = row.steps.row();
    const row_progress known = rows.progress[index];
    const bool is_exact = is_whole(known) || round == rounds;
    const cut_request request = first_request_of(row);
    const auto write = [&](const draw_outcome& drawn, bool saw_nan) {
      if (row.team.thread_rank() != 0) return;
      draw.write(index, drawn, status_of_input(saw_nan) | status_of(known));
      close(index, known);
    };
    if (!is_exact && known.is_stale != 0) return false;
    if (!is_exact && row.steps.rules() == 0)
      return only_token() && parts.suits_chain(false) && settle_uncut_in_cluster(row, parts, rows, round == 0, write);
    if (round == 0) {
      const bool may_settle = request.kind == cut_kind::first || (request.kind == cut_kind::mass && only_token());
      return may_settle && !is_exact && list_in_cluster(row, parts, rows, candidates_for(request));
    }
    return draw.only_draws() && parts.run(reads_total(), write, is_exact ? 0 : known.floor);
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const int index = row.steps.row();
    const row_progress known = rows.progress[index];
    row.team.sync();  // one thread is about to change it
    if (round == 0 && is_whole(known)) return;

    settlement found{row_need::nothing};
    if (!is_whole(known) && round < rounds && !is_plainly_settled(row, known)) {
      const settle_goal goal{only_token(), round == 0, round + 1 == rounds};
      const auto settle = [this, known, goal](const Row& own) { return settler<Row>(own, rows, known, goal).run(); };
      found = known.is_stale != 0 ? settlement{} : out_of_line(row, settle);
      row.team.sync();
    }
    if (found.need != row_need::nothing) {
      const auto asked_in = static_cast<std::uint16_t>(round);
      if (row.team.thread_rank() == 0)
        rows.progress[index] = {asked_in, found.need, known.listed, found.listed, known.is_stale, found.floor};
      return;
    }

    status = status | status_of(known);
    if (row.team.thread_rank() == 0) {
      close(index, known);
      if (found.token >= 0) draw.write(index, draw_outcome{found.token, 0}, status);
    }
    if (found.token < 0) draw.finish(row, status);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool only_token() const { return !reads_total() && draw.only_draws(); }

  /// Nothing is cut by a rule that has yet to read statistics.
  template <class Row>
  LLMKIT_DETAIL_INLINE static cut_request first_request_of(const Row& row) {
    const step_set rules = row.steps.rules();
    return rules != 0 ? row.steps.first_step(rules).request : cut_request{};
  }

  /// Whether all of the row is exact after the round in which it asked.
  LLMKIT_DETAIL_INLINE static bool is_whole(const row_progress& known) { return known.need == row_need::all_logits; }

  LLMKIT_DETAIL_INLINE static row_status status_of(const row_progress& known) {
    return known.is_stale != 0 ? row_status::stale : row_status::ok;
  }

  /// Collective. Whether the tiles' maxima alone show that a count or a threshold keeps only exact entries.
  template <class Row>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_plainly_settled(const Row& row, const row_progress& known) const {
    if (round == 0 || known.is_stale != 0 || row.may_give_way) return false;
    const cut_request request = first_request_of(row);
    if (Row::features::may_cut_threshold && request.is_threshold()) {
      if (!request.admits(row.best, row.best) || lowest_admitted(row, request) < known.floor) return false;
    } else if (request.kind != cut_kind::first) {
      return false;
    }
    return tiles_reaching(row, known.floor) >= request.count;
  }

  LLMKIT_DETAIL_INLINE void close(int row, const row_progress& known) const {
    if (!is_whole(known) && known.is_stale == 0) rescored.write(row, static_cast<int>(known.listed));
    rows.progress[row].need = row_need::nothing;
  }
};

}  // namespace llmkit::detail
