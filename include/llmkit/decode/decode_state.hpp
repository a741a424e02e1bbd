// The sequences that a decode loop grows, and when they end.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/core/output_table.hpp>
#include <llmkit/core/token_sequences.hpp>
#include <string_view>

namespace llmkit {

/// If several hold at once, a sequence gets the first.
enum class finish_reason : std::uint8_t {
  none,
  end_token,
  stop_sequence,
  length,
  no_token,  ///< Its row was dead or refused, and nothing was appended.
};

/// Each is a list or a parameter, and so may differ by row.
struct stop_rules {
  id_list end_tokens = {};
  token_sequences sequences = {};     ///< They match only after the prompt.
  param<int> max_length = INT32_MAX;  ///< With the prompt.
  param<int> max_new_tokens = INT32_MAX;
  /// One of `sequences` counts only if it ends after this many new tokens. End tokens never wait.
  param<int> min_tokens = 0;
};

namespace detail {

/// Integers that stages read and `advance` writes.
struct counter_array {
  input_array in;
  id_output out;

  counter_array() = default;

  template <array_like Counters>
    requires std::constructible_from<id_output, Counters&>
  counter_array(Counters&& counters) : in(as_array(counters)), out(counters) {}
};

/// A table with a row for each sequence.
struct token_table {
  table_source<std::int64_t> in;
  output_table<id_output> out;

  token_table() = default;

  template <matrix_view Table>
    requires std::constructible_from<output_table<id_output>, Table>
  token_table(const Table& table) : out(table) {
    const auto source = llmkit::per_row(table);
    in = {source.first, source.slots, source.stride, source.count};
  }
};

struct integer_array : input_array {
  integer_array() = default;

  template <array_like Integers>
    requires wide_integer<element_of<Integers>>
  integer_array(Integers&& integers) : input_array(as_array(integers)) {}
};

}  // namespace detail

/// Points at the caller's arrays. The first four have an entry for each slot; integers are 32 or 64 bits wide.
struct decode_state {
  detail::token_table tokens = {};  ///< `rows(data, slots, capacity)`: the prompt, and then what has been generated.
  detail::counter_array lengths = {};
  detail::output_array<finish_reason> finished = {};  ///< Start them as `none`, which is 0.
  detail::counter_array steps = {};                   ///< Optional. Without them, a sequence's length is its step.

  /// Optional: each row's slot, or -1 for none. No two rows may share one. Without them, row `r` has slot `r`.
  detail::integer_array slots = {};
  param<int> prompt_length = {};  ///< Required for `max_new_tokens` and stop sequences.
  stop_rules stops = {};

  /// Optional: those that the penalties read, which each appended token then joins. They have the state's `slots`.
  token_counts counts = {};

  /// For the stages that read a history.
  [[nodiscard]] llmkit::history history() const {
    require_by_slot("prompt_length", prompt_length);
    detail::table_source<std::int64_t> table = tokens.in;
    table.slots = slots;
    return {table, by_slot(lengths), prompt_length};
  }

  /// Noise whose step moves on with each token of its sequence.
  [[nodiscard]] rng noise(const param<std::uint64_t>& seed) const {
    require_by_slot("the seed", seed);
    return {seed, by_slot(steps.out.given() ? steps : lengths)};
  }

 private:
  void require_by_slot(std::string_view name, const auto& argument) const {
    if (slots.given()) detail::require_by_slot("the state", name, argument);
  }

  [[nodiscard]] detail::param_source<int> by_slot(const detail::counter_array& counters) const {
    return {counters.in.slice(0, detail::smaller(counters.in.size(), tokens.in.count)), slots, true};
  }
};

}  // namespace llmkit
