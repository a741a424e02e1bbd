// Serves a request for an `open_span`: searches a history for its latest marker, before the row is read.
#pragma once

#include <cstdint>
#include <llmkit/core/forcing.hpp>
#include <llmkit/core/token_sequences.hpp>
#include <llmkit/engine/chain/eval_rule.hpp>
#include <llmkit/engine/wide/overlay/mentions.hpp>

namespace llmkit::detail {

/// Collective. Of the markers that end after the first `begin` of `tokens`, finds the latest. Returns twice its end,
/// plus 1 for a `close`; or 0 if there is none.
template <class Team>
LLMKIT_DETAIL_INLINE std::uint32_t latest_marker(const Team& team, const id_view& tokens, int begin,
                                                 const open_span& asked) {
  const std::uint32_t ends_open = last_word_of(asked.open);
  const std::uint32_t ends_close = last_word_of(asked.close);
  std::uint32_t latest = 0;
  stream_ids(team, tokens.last(tokens.size() - begin), [&]<class Batch>(Batch batch, const auto& words) {
    std::uint32_t left = 0;
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j) left |= (words[j] == ends_open || words[j] == ends_close) ? 1u << j : 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (; left != 0; left &= left - 1) {
      const id_view text = tokens.first(begin + batch[lowest_bit(left)] + 1);
      const bool closes = ends_with(text, asked.close);
      if (closes || ends_with(text, asked.open))
        latest = 2 * static_cast<std::uint32_t>(text.size()) + (closes ? 1 : 0);
    }
  });
  return team.max_word(latest);
}

/// Collective. It looks back twice as far each time, so the work follows the distance to the marker.
template <class Team>
LLMKIT_DETAIL_INLINE int length_of(const Team& team, const open_span& asked) {
  if (asked.open.size() == 0 || asked.close.size() == 0) return -1;
  std::uint32_t latest = 0;
  LLMKIT_DETAIL_NO_UNROLL
  for (int end = asked.tokens.size(), reach = 8 * Team::size(); end > 0 && latest == 0;) {
    const int begin = larger(end - reach, 0);
    latest = latest_marker(team, asked.tokens.first(end), begin, asked);
    reach = asked.tokens.size() - begin;
    end = begin;
  }
  return latest == 0 || latest % 2 == 1 ? -1 : asked.tokens.size() - static_cast<int>(latest / 2);
}

/// Collective. Finishes the binding of the steps that watch a span. As a rule that turns them off, so that the row
/// takes the path of a chain without them.
template <class Team, class Plan>
LLMKIT_DETAIL_INLINE void bind_to_spans([[maybe_unused]] const Team& team, [[maybe_unused]] Plan& steps) {
  using features = typename Plan::features;
  using watchers = typename features::span_watchers;
  if constexpr (watchers::size > 0) {
    const step_set readers = steps.with_role(team, steps.rules(), step::reads_stats);  // other rules hold no stage
    const step_set watching = team.bits_where(
        [&](int position) { return (readers >> position & 1) != 0 && steps.template holds<watchers>(1u << position); });
    LLMKIT_DETAIL_NO_UNROLL
    for (step_set left = watching; left != 0; left &= left - 1) {
      step& own = steps.first_step(left);
      own.source.visit_as<open_span>([&](const open_span& asked) {
        const int length = length_of(team, asked);
        change_step(team, [&] {
          own.stage.visit<typename features::all>(watchers{}, [&](const auto& bound) {
            const auto informed = bound.given(asked, length);
            describe<features>(informed, steps.row(), is_on(informed, steps.row()), own);
          });
          own.bound_roles = own.roles;
        });
      });
    }
    if (watching != 0) steps.read_roles(team);
  }
}

}  // namespace llmkit::detail
