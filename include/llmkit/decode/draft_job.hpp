// One position of every sequence's draft, as a job of the wide engine. run_row.hpp has the interface.
//
// A position's token joins its sequence before the next position runs. So whatever a chain reads, a history, a step or
// a stage's state, is as it would be in plain decoding, and no logits are read past a rejected token.
#pragma once

#include <llmkit/core/score_sources.hpp>
#include <llmkit/core/slot_table.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/decode/sequence.hpp>
#include <llmkit/engine/draw.hpp>
#include <llmkit/engine/learn.hpp>

namespace llmkit {

/// Arrays with an element for each sequence. Only `status` is optional.
struct draft_outputs {
  /// How many tokens of the draft joined the sequence.
  detail::id_output accepted = {};
  /// The token that joined it after those; -1 if none did, because the sequence is finished.
  detail::id_output next = {};
  /// The flags of all positions that were read.
  detail::output_array<row_status> status = {};
};

namespace detail {

/// Whether all of a row's draft before `position` stands.
LLMKIT_DETAIL_INLINE bool draft_reaches(const id_output& accepted, int row, int position) {
  return position == 0 || accepted.read(row) == position;
}

/// Draws as `sample` does.
struct matching {
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static row_noise noise_from(const row_noise& plain) { return plain; }

  template <class Row>
  LLMKIT_DETAIL_INLINE int token_of(Row& row) const {
    return walk_and_draw(row, *this).token;
  }
};

/// `method.token_of` is collective, and tells the first warp the token, or -1 for a dead row. It finds its noise and
/// the drafted token in the row's storage. The draft stands for as long as the two tokens are the same.
template <class Method>
struct draft_job {
  rng noise;
  decode_state state;
  slot_table drafts;
  draft_outputs out;
  Method method;
  int position = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return method.reads_total(); }

  template <class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE window window_of(const batch<T>& input, int row) const {
    const bool is_reached = draft_reaches(out.accepted, row, position);
    return {0, is_reached && sequence(state, row).is_running() ? input.scores.width : 0};
  }

  template <class Team, class T>
  LLMKIT_DETAIL_INLINE void skip(const Team& team, const batch<T>& /*input*/, int row) const {
    if (position == 0 && team.rank() == 0) write(row, 0, -1, row_status::ok);
  }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    shared.noise = method.noise_from(row_noise(noise, row));
    shared.given_id = position < drafts.k ? input_array::saturate(drafts(row, position)) : -1;
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const step_set learners = row.steps.learners(row.team);
    const int chosen = method.token_of(row);
    learn(row, learners, chosen);
    if (!row.in_first_warp()) return;
    const int index = row.steps.row();
    const int token = larger(chosen, 0);  // a dead row gives 0, as it does in `sample`
    const bool has_joined = sequence(state, index).append(row.team.warp(), token);
    if (row.team.rank() != 0) return;
    const bool stands = has_joined && token == row.shared().given_id;
    write(index, position + (stands ? 1 : 0), has_joined && !stands ? token : -1,
          chosen < 0 ? status | row.dead_status() : status);
  }

 private:
  LLMKIT_DETAIL_INLINE void write(int row, int accepted, int next, row_status status) const {
    out.accepted.write(row, accepted);
    out.next.write(row, next);
    if (out.status.given()) out.status.write(row, position > 0 ? status | out.status.read(row) : status);
  }
};

}  // namespace detail
}  // namespace llmkit
