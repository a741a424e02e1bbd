// One position of every sequence's draft, as a job of the wide engine.
//
// A position's token joins its sequence before the next position runs. So whatever a chain reads, a history, a step or
// a stage's state, is as it would be in plain decoding, and no logits are read past a rejected token.
#pragma once

#include <llmkit/core/score_sources.hpp>
#include <llmkit/core/slot_table.hpp>
#include <llmkit/decode/sequence.hpp>
#include <llmkit/kernels/sample.hpp>

namespace llmkit {

/// Arrays with an element for each sequence. Only `status` is optional.
struct draft_outputs {
  /// How many tokens of the draft joined the sequence.
  detail::id_output accepted = {};
  /// The token that joined it after those; `dead_token` if the row was dead or refused there, and -1 if the sequence
  /// had finished.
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
  LLMKIT_DETAIL_INLINE draw_outcome draw(Row& row) const {
    return walk_and_draw(row, false);
  }
};

/// `method.draw` is collective, and does what `walk_and_draw` does. It finds its noise and the drafted token in the
/// row's storage. The draft stands for as long as the two tokens are the same.
template <class Method>
struct draft_job {
  static constexpr bool walks_and_draws = std::same_as<Method, matching>;

  rng noise;
  decode_state state;
  slot_table drafts;
  draft_outputs out;
  Method method;
  int position = 0;
  slot_map stage_slots = {};  ///< Those of a stage's state.

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return method.reads_total(); }

  template <class Team, class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE window window_of(const Team& team, const batch<T>& input, int row) const {
    const bool runs = draft_reaches(out.accepted, row, position) && sequence(state, row).is_running();
    return {0, !has_twin(team, row) && runs ? input.scores.width : 0};
  }

  template <class Team, class T>
  LLMKIT_DETAIL_INLINE void skip(const Team& team, const batch<T>& /*input*/, int row) const {
    if (position > 0) return;
    const bool is_refused = has_twin(team, row);
    if (team.thread_rank() != 0) return;
    if (const sequence own(state, row); is_refused && own.is_running()) own.finish(finish_reason::no_token);
    write(row, 0, is_refused ? dead_token : -1, is_refused ? refused_status : row_status::ok);
  }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    shared.noise = method.noise_from(row_noise(noise, row));
    shared.given_id = position < drafts.k ? input_array::saturate(drafts(row, position)) : -1;
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const draw_outcome drawn = method.draw(row);
    const int token = drawn.token;

    if (!row.in_first_warp()) return;
    const int index = row.steps.row();
    const bool has_joined = sequence(state, index).append(row.team.warp(), token);
    if (row.team.thread_rank() != 0) return;
    const bool stands = has_joined && token == row.shared().given_id;
    const bool is_dead = token == dead_token;
    write(index, position + (stands ? 1 : 0), (has_joined && !stands) || is_dead ? token : -1, status | drawn.status());
  }

 private:
  /// Collective. It does not look at `finished`, which a twin may be writing: all blocks of a row must agree.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_twin(const Team& team, int row) const {
    const auto has_sequence = [&](int other) { return slots_of(state)[other] >= 0; };
    if (position > 0 || !has_sequence(row)) return false;
    return shares_slot(team, slots_of(state), row, drafts.tokens, has_sequence) ||
           shares_slot(team, stage_slots, row, drafts.tokens, has_sequence);
  }

  LLMKIT_DETAIL_INLINE void write(int row, int accepted, int next, row_status status) const {
    out.accepted.write(row, accepted);
    out.next.write(row, next);
    if (out.status.given()) out.status.write(row, position > 0 ? status | out.status.read(row) : status);
  }
};

}  // namespace detail
}  // namespace llmkit
