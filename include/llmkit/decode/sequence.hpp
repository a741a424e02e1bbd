// One row's sequence of a `decode_state`: whether it runs, and what a further token does to it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/overlap.hpp>
#include <llmkit/decode/decode_state.hpp>
#include <llmkit/engine/sweep.hpp>

namespace llmkit::detail {

class sequence {
 public:
  LLMKIT_DETAIL_INLINE sequence(const decode_state& state, int row)
      : state_(state),
        row_(row),
        slot_(entry_for(row, true, state.slots, state.tokens.in.count)),
        length_(slot_ >= 0 ? state.lengths.in.read<int>(slot_) : -1) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_running() const {
    return length_ >= 0 && state_.finished.read(slot_) == finish_reason::none;
  }

  /// Collective, for a running sequence. Returns false if it had no room, and has only been finished.
  template <class Warp>
  LLMKIT_DETAIL_INLINE bool append(const Warp& warp, int token) const {
    const int prompt = larger(state_.prompt_length[row_], 0);
    const std::int64_t room = longest(prompt) - length_;
    finish_reason reason = room > 0 ? stop_at(warp, token, prompt) : finish_reason::none;
    if (reason == finish_reason::none && room <= 1) reason = finish_reason::length;
    warp.sync();  // every lane has read the state
    if (warp.rank() != 0) return room > 0;
    state_.finished.write(slot_, reason);
    if (room <= 0) return false;
    state_.tokens.out.write(slot_, length_, token);
    state_.lengths.out.write(slot_, length_ + 1);
    if (state_.steps.out.given())
      state_.steps.out.write(slot_, static_cast<std::int64_t>(state_.steps.in.read<std::uint64_t>(slot_) + 1));
    return true;
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t longest(int prompt) const {
    const int in_all = smaller(state_.tokens.out.width(), state_.stops.max_length.value_or(row_, INT32_MAX));
    return smaller<std::int64_t>(in_all, std::int64_t{prompt} + state_.stops.max_new_tokens.value_or(row_, INT32_MAX));
  }

  template <class Warp>
  [[nodiscard]] LLMKIT_DETAIL_INLINE finish_reason stop_at(const Warp& warp, int token, int prompt) const {
    bool is_found = false;
    const id_view end_tokens = state_.stops.end_tokens[row_];
    for_each_index(warp, end_tokens.size(), [&](int i) { is_found |= end_tokens[i] == token; });
    if (warp.any(is_found)) return finish_reason::end_token;

    const table_source<std::int64_t>& table = state_.tokens.in;
    const id_view generated = id_view(table.first.slice(slot_ * table.stride, length_)).last(length_ - prompt);
    const id_view tokens = state_.stops.sequences.tokens[row_];
    const id_view ends = state_.stops.sequences.ends[row_];
    for_each_index(warp, ends.size(), [&](int j) {
      const id_view stop = sequence_at(tokens, ends, j);
      is_found |=
          stop.size() > 0 && stop[stop.size() - 1] == token && ends_with(generated, stop.first(stop.size() - 1));
    });
    return warp.any(is_found) ? finish_reason::stop_sequence : finish_reason::none;
  }

  const decode_state& state_;
  int row_;
  int slot_;
  int length_;
};

/// `others` are the call's other arrays, none of which may overlap those of the state.
inline void check_state(const call_checker& call, const decode_state& state, std::initializer_list<footprint> others) {
  if (!state.tokens.out.given()) refuse("state has no tokens; give it a table, with a row for each sequence");
  const int slots = state.tokens.in.count;
  if (state.tokens.out.width() < 1) refuse("state: tokens has width 0; it must be 1 or more");
  if (state.slots.given()) {
    call.require_rows("state: slots", state.slots);
    call.require_size("state: tokens", state.tokens.out, slots);
  } else {
    call.require_rows("state: tokens", state.tokens.out);
  }
  call.require_size("state: lengths", state.lengths.out, slots);
  call.require_size("state: finished", state.finished, slots);
  if (state.steps.out.given()) call.require_size("state: steps", state.steps.out, slots);

  const auto is_a_length = [](int value) { return value >= 0; };
  call.require("state: prompt_length", state.prompt_length, "0 or more", is_a_length);
  call.require("stops: end_tokens", state.stops.end_tokens);
  call.require("stops: sequences' tokens", state.stops.sequences.tokens);
  call.require("stops: sequences' ends", state.stops.sequences.ends);
  call.require("stops: max_length", state.stops.max_length, "0 or more", is_a_length);
  call.require("stops: max_new_tokens", state.stops.max_new_tokens, "0 or more", is_a_length);

  const footprint tokens = state.tokens.out.checked_footprint("state: tokens", slots);
  const footprint lengths = footprint_of("state: lengths", state.lengths.out, slots);
  const footprint finished = footprint_of("state: finished", state.finished, slots);
  const footprint steps = footprint_of("state: steps", state.steps.out, slots);
  for (const footprint& other : others) require_apart({tokens, lengths, finished, steps, other});
}

}  // namespace llmkit::detail
