// Reads what a step's source mentions: from a plain list, from the runs of a text, or one by one.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/engine/chain/step.hpp>
#include <llmkit/engine/wide/overlay/run_lengths.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// Calls `use(source)` if the step's source is `repeats`.
template <class Sources, class Use>
LLMKIT_DETAIL_INLINE void if_repeats([[maybe_unused]] const step& own, [[maybe_unused]] Use use) {
  if constexpr (Sources::template contains<repeats>) {
    if (own.source.kind() == Sources::template index_of<repeats>) own.source.visit_as<repeats>(use);
  }
}

/// What the stage of the step `own` makes of a live score that it has mentioned.
template <class Stage>
LLMKIT_DETAIL_INLINE float run_touch_map(const Stage& stage, [[maybe_unused]] const step& own, float score, coord at,
                                         tally mentions) {
  if constexpr (skips_breakers<Stage>) {
    bool skips = false;
    own.source.visit_as<repeats>([&](const repeats& asked) { skips = is_breaker(asked, at.id); });
    if (skips) return score;
  }
  return clean(static_cast<float>(stage(score, at, mentions)));
}

template <class Sources>
LLMKIT_DETAIL_INLINE int mention_count(const step& own) {
  int count = 0;
  own.source.visit<Sources>(Sources{}, [&](const auto& source) { count = source.size(); });
  return count;
}

/// Whether two steps are known to make the same mentions.
template <class Sources>
LLMKIT_DETAIL_INLINE bool mention_alike(const step& a, const step& b) {
  bool alike = false;
  if (a.source.kind() != b.source.kind()) return false;
  a.source.visit<Sources>(Sources{}, [&]<class Source>([[maybe_unused]] const Source& of_a) {
    if constexpr (comparable<Source>) b.source.visit_as<Source>([&](const Source& of_b) { alike = of_a == of_b; });
  });
  return alike;
}

/// It is `given` if all of the step's amounts are known to be 1.
template <class Sources>
LLMKIT_DETAIL_INLINE id_view plain_ids_of(const step& own) {
  id_view ids;
  own.source.visit<Sources>(Sources{},
                            [&]<class Source>(const Source& source) { ids = plain_ids_in<Source>::of(source); });
  return ids;
}

/// Calls `visit(batch, words)` with the `read_words` of each batch of a list. A long history comes from DRAM, so it
/// prefetches a few turns ahead.
template <class Team, class Visit>
LLMKIT_DETAIL_INLINE void stream_ids(const Team& team, const id_view& ids, Visit visit) {
  constexpr int at_once = 8;
  constexpr int turns_ahead = 3;
  const auto fetch = [&](int turn_start) {
    const int i = turn_start + at_once * team.thread_rank();
    if (Team::warp_size > 1 && i < ids.size()) prefetch(static_cast<const char*>(ids.array().slice(i, 0).data()));
  };
  LLMKIT_DETAIL_NO_UNROLL
  for (int turn = 1; turn < turns_ahead; ++turn) fetch(turn * at_once * Team::size());
  for_each_batch<at_once>(team, ids.size(), [&]<class Batch>(Batch batch) {
    std::uint32_t words[Batch::size];
    ids.array().read_words(words, [&](int j) { return batch[j]; });
    fetch(batch.first - team.thread_rank() + turns_ahead * at_once * Team::size());
    visit(batch, words);
  });
}

/// The last of `ids`, as `stream_ids` gives it.
LLMKIT_DETAIL_INLINE std::uint32_t last_word_of(const id_view& ids) {
  std::uint32_t last[1];
  ids.array().read_words(last, [&](int /*only*/) { return ids.size() - 1; });
  return last[0];
}

/// Calls `visit(locate(id), id)` for each id below `width` whose location is not negative. It locates a whole batch
/// first, so that those loads overlap.
template <class Team, class Locate, class Visit>
LLMKIT_DETAIL_INLINE void for_each_listed(const Team& team, const id_view& ids, int width, Locate locate, Visit visit) {
  stream_ids(team, ids, [&]<class Batch>(Batch batch, const auto& words) {
    int found[Batch::size];
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j) {
      const bool counts = batch.has(j) & (words[j] < static_cast<std::uint32_t>(width));
      found[j] = locate(counts ? static_cast<int>(words[j]) : 0) | (counts ? 0 : -1);
    }
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j) {
      if (found[j] >= 0) visit(found[j], static_cast<int>(words[j]));
    }
  });
}

/// Calls `visit(touch)` for the tokens after a run. Only those that follow a copy of the last token can be.
template <class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_repeat(const Team& team, const id_view& tokens, run_reader& runs, Visit visit) {
  const std::uint32_t last = last_word_of(tokens);
  if (runs.shortest <= 0 && team.thread_rank() == 0) visit(touch{tokens[0], 0});

  stream_ids(team, tokens.first(tokens.size() - 1), [&]<class Batch>(Batch batch, const auto& words) {
    std::uint32_t left = 0;
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j)
      left |= batch.has(j) & ((words[j] == last) | (runs.shortest <= 0)) ? 1u << j : 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (; left != 0; left &= left - 1) {
      const int next = batch[lowest_bit(left)] + 1;
      if (const int length = runs.length_before(tokens, next); length >= runs.shortest)
        visit(touch{tokens[next], static_cast<float>(length)});
    }
  });
}

/// Calls `visit(id, amount)` for each of a step's mentions of an id below `width`. `runs` is for `repeats`.
template <class Sources, class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_mention(const Team& team, const step& own, int width,
                                           [[maybe_unused]] run_reader& runs, Visit visit) {
  const auto visit_in_row = [&](touch mention) {
    if (static_cast<std::uint64_t>(mention.id) < static_cast<std::uint64_t>(width))
      visit(static_cast<int>(mention.id), mention.amount);
  };
  bool is_done = false;
  if_repeats<Sources>(own, [&](const repeats& asked) {
    for_each_repeat(team, asked.tokens, runs, visit_in_row);
    is_done = true;
  });
  if constexpr (Sources::size > (Sources::template contains<repeats> ? 1 : 0)) {
    const auto mention_at = [&](int i) {
      touch mention;
      guard_divisions_in(Sources{});
      own.source.visit<Sources>(Sources{}, [&](const auto& source) { mention = source[i]; });
      return mention;
    };
    sweep<2>(team, is_done ? 0 : mention_count<Sources>(own), mention_at,
             [&](int /*i*/, touch mention) { visit_in_row(mention); });
  }
}

}  // namespace llmkit::detail
