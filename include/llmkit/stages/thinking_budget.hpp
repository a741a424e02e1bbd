// Ends a model's reasoning once it has had its share of tokens.
#pragma once

#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/forcing.hpp>
#include <llmkit/core/history.hpp>

namespace llmkit {

/// Each is a list of up to `max_marker` tokens. A negative id ends it, so pad the short rows of a table with -1.
struct thinking_markers {
  id_list open = {};     ///< Such as the tokens of `<think>`.
  id_list close = {};    ///< Such as those of `</think>`.
  id_list message = {};  ///< Optional. It is forced before `close`, as in "Time to answer."
};

namespace detail {

LLMKIT_DETAIL_INLINE id_view without_padding(const id_view& marker) {
  int size = 0;
  LLMKIT_DETAIL_NO_UNROLL
  while (size < marker.size() && marker[size] >= 0) ++size;
  return marker.first(size);
}

/// The token of `message` and `close` that follows the longest start of them with which `thought` ends.
LLMKIT_DETAIL_INLINE std::int64_t next_to_force(const id_view& thought, const id_view& message, const id_view& close) {
  const auto forced = [&](int i) { return i < message.size() ? message[i] : close[i - message.size()]; };
  int done = smaller(message.size() + close.size() - 1, thought.size());
  LLMKIT_DETAIL_NO_UNROLL
  for (int matched = 0; matched < done;) {
    const bool matches = thought[thought.size() - done + matched] == forced(matched);
    matched = matches ? matched + 1 : 0;
    done -= matches ? 0 : 1;
  }
  return forced(done);
}

struct thinking_budget_stage {
  static constexpr const char* name = "thinking_budget";

  struct bound {
    static constexpr stats needs = stats::none;
    static constexpr bool divides_plainly = true;

    id_view message;
    int budget = -1;  ///< Negative if the row cannot be over it.
    int token = -1;   ///< The one to force.

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return budget < 0; }

    [[nodiscard]] LLMKIT_HOST_DEVICE bound given(const open_span& span, int length) const {
      if (length < budget) return {};
      const std::int64_t next = next_to_force(span.tokens.last(length), without_padding(message), span.close);
      return {message, budget, input_array::saturate(next)};
    }

    [[nodiscard]] LLMKIT_HOST_DEVICE only_id adapt(const row_stats& /*row*/) const { return {token}; }
  };

  param<int> budget;
  thinking_markers markers;
  history past;

  // Only generated tokens count, so a row that has fewer than its budget is spared the search for markers.
  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    const int own = budget.value_or(row, -1);
    return {markers.message[row], past.generated(row).size() >= own ? own : -1, -1};
  }
  [[nodiscard]] LLMKIT_HOST_DEVICE open_span span(int row) const {
    return {past[row], without_padding(markers.open[row]), without_padding(markers.close[row])};
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE bool is_incomplete() const {
    return !past.prompt_length.given() && !budget.is_within(INT32_MIN, -1);
  }

  void check(const checker& call) const {
    call.require("thinking_budget: budget", budget);
    call.require("thinking_budget: open", markers.open, max_marker);
    call.require("thinking_budget: close", markers.close, max_marker);
    call.require("thinking_budget: message", markers.message, max_marker);
    call.require("thinking_budget: history", past);
    if (!markers.open.given() || !markers.close.given()) {
      refuse(name, " has no marker in `", markers.open.given() ? "close" : "open", "`; it needs both open and close");
    }
    if (is_incomplete()) checker::require_prompt_length(name, past.prompt_length);
  }
  void arguments(auto& each) {
    each("budget", budget);
    each("open", markers.open);
    each("close", markers.close);
    each("history", past);
    each("message", markers.message, id_list{});
  }
};

template <>
inline constexpr bool never_asks_threshold<thinking_budget_stage::bound> = true;

}  // namespace detail

/// Once a row has generated `budget` tokens since the latest opening marker, and no closing one, forces the closing
/// tokens, one a step. A row from which an earlier stage has removed the token to force is left alone, so put it after
/// masks and before filters. Off below 0, and for a row with an empty marker.
LLMKIT_HOST_DEVICE constexpr auto thinking_budget(param<int> budget, const thinking_markers& markers,
                                                  const history& past) {
  return chain(detail::thinking_budget_stage{budget, markers, past});
}

}  // namespace llmkit
