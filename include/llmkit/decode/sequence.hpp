// One row's sequence of a `decode_state`: whether it runs, and what a further token does to it.
#pragma once

#include <cstdint>
#include <llmkit/core/status.hpp>
#include <llmkit/decode/decode_state.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <string_view>

namespace llmkit::detail {

LLMKIT_HOST_DEVICE inline slot_map slots_of(const decode_state& state) { return {state.slots, state.tokens.in.count}; }

class sequence {
 public:
  LLMKIT_DETAIL_INLINE sequence(const decode_state& state, int row)
      : state_(state),
        row_(row),
        slot_(slots_of(state)[row]),
        length_(slot_ >= 0 ? state.lengths.in.read<int>(slot_) : -1),
        is_running_(slot_ >= 0 && (state_.finished.read(slot_) == finish_reason::none) & (length_ >= 0)) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_running() const { return is_running_; }

  // These three are for a running sequence.

  [[nodiscard]] LLMKIT_DETAIL_INLINE id_view tokens() const {
    const table_source<std::int64_t>& table = state_.tokens.in;
    return id_view(table.first.slice(slot_ * table.stride, smaller(length_, table.first.size())));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE integer_row counts() const { return state_.counts.generated.of_slot(slot_); }

  /// How many more tokens its limits allow.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t room() const { return longest(prompt_length()) - length_; }

  /// Collective, for a running sequence. Returns false if it has only been finished, for want of room or of a token.
  template <class Warp>
  LLMKIT_DETAIL_INLINE bool append(const Warp& warp, int token) {
    const int prompt = prompt_length();
    const std::int64_t room = longest(prompt) - length_;
    const bool joins = room > 0 && token != dead_token;
    finish_reason reason = joins ? stop_at(warp, token, prompt) : finish_reason::none;
    if (reason == finish_reason::none && room <= (joins ? 1 : 0)) reason = finish_reason::length;
    if (reason == finish_reason::none && !joins) reason = finish_reason::no_token;
    warp.sync();  // every lane has read the state
    is_running_ = reason == finish_reason::none;
    if (joins) ++length_;
    if (warp.thread_rank() != 0) return joins;
    finish(reason);
    if (!joins) return false;
    state_.tokens.out.write(slot_, length_ - 1, token);
    state_.lengths.out.write(slot_, length_);
    if (const integer_row seen = counts(); token >= 0 && token < seen.size) seen.write(token, seen[token] + 1);
    if (state_.steps.out.given())
      state_.steps.out.write(slot_, static_cast<std::int64_t>(state_.steps.in.read<std::uint64_t>(slot_) + 1));
    return true;
  }

  /// For one thread.
  LLMKIT_DETAIL_INLINE void finish(finish_reason reason) const { state_.finished.write(slot_, reason); }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE int prompt_length() const { return larger(state_.prompt_length[row_], 0); }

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

    const id_view generated = tokens().last(length_ - prompt);
    if (generated.size() < state_.stops.min_tokens[row_]) return finish_reason::none;
    const id_view stops = state_.stops.sequences.tokens[row_];
    const id_view ends = state_.stops.sequences.ends[row_];
    for_each_index(warp, ends.size(), [&](int j) {
      const id_view stop = sequence_at(stops, ends, j);
      is_found |=
          stop.size() > 0 && stop[stop.size() - 1] == token && ends_with(generated, stop.first(stop.size() - 1));
    });
    return warp.any(is_found) ? finish_reason::stop_sequence : finish_reason::none;
  }

  const decode_state& state_;
  int row_;
  int slot_;
  int length_;
  bool is_running_;
};

inline void check_counts(call_checker& call, const decode_state& state, int slots) {
  const auto& counts = state.counts.generated;
  if (!counts.given()) return;
  require_writable("state: counts", counts);
  if (source_access::of(counts).slots != static_cast<const input_array&>(state.slots)) {
    refuse("state: counts have other slots than the state; give both the same array, or neither");
  }
  if (counts.greatest() < state.tokens.out.width()) {
    refuse("state: a sequence holds ", state.tokens.out.width(), " tokens, but a count at most ", counts.greatest(),
           "; give it 32-bit counts");
  }
  call.writes("state: counts", counts, slots, access::extended);
}

/// `is_live(row)` is asked only where the arrays are in host memory.
template <class IsLive>
void check_state(call_checker& call, const decode_state& state, int rows, IsLive is_live) {
  if (!state.tokens.out.given()) refuse("state has no tokens; give it a table, with a row for each sequence");
  const int slots = state.tokens.in.count;
  if (state.tokens.out.width() < 1) refuse("state: tokens has width 0; it must be 1 or more");
  if (state.slots.given()) call.reads("state: slots", state.slots);
  call.writes("state: tokens", state.tokens.out, state.slots.given() ? slots : larger(slots, rows), access::extended);
  call.writes("state: lengths", state.lengths.out, slots, access::extended);
  call.writes("state: finished", state.finished, slots, access::extended);
  call.may_write("state: steps", state.steps.out, slots, access::extended);
  check_counts(call, state, slots);

  const auto require = [&](std::string_view name, const auto& argument, auto... validity) {
    if (state.slots.given()) require_by_slot("the state", name, argument);
    call.arguments().require(name, argument, validity...);
  };
  const auto is_a_length = [](int value) { return value >= 0; };
  const stop_rules& stops = state.stops;
  require("state: prompt_length", state.prompt_length, "0 or more", is_a_length);
  require("stops: end_tokens", stops.end_tokens);
  require("stops: sequences' tokens", stops.sequences.tokens);
  require("stops: sequences' ends", stops.sequences.ends);
  require_both_lists("stops: sequences", stops.sequences);
  require("stops: max_length", stops.max_length, "0 or more", is_a_length);
  require("stops: max_new_tokens", stops.max_new_tokens, "0 or more", is_a_length);
  require("stops: min_tokens", stops.min_tokens, "0 or more", is_a_length);
  if (!stops.max_new_tokens.is(INT32_MAX)) checker::require_prompt_length("stops: max_new_tokens", state.prompt_length);
  if (stops.sequences.ends.width() > 0) checker::require_prompt_length("stops: sequences", state.prompt_length);
  call.require_own_slots("state: slots", slots_of(state), is_live);
}

}  // namespace llmkit::detail
