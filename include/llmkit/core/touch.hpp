// How a stage changes a few ids: it lists them with an amount each, and the engine adds up the amounts of each id.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/config.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/token_sequences.hpp>

namespace llmkit {

/// One mention of an id. An id outside the row is ignored.
struct touch {
  std::int64_t id = -1;
  float amount = 1;
};

/// All of one stage's mentions of one id.
struct tally {
  float largest = 0;  ///< The amount of the greatest magnitude.
  float sum = 0;      ///< It does not depend on the order of the mentions. If `largest` is not finite, it is that.
};

/// Mentions each id of a list, with the amount 1.
struct each_id {
  id_view ids;

  [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return ids.size(); }
  [[nodiscard]] LLMKIT_HOST_DEVICE touch operator[](int i) const { return {ids[i]}; }
};

/// Asks the engine for the tokens that would continue a repetition, in time linear in `tokens`.
///
/// Each token is mentioned with the length of the longest run that stands just before it and also ends `tokens`.
struct repeats {
  id_view tokens;
  id_view breakers = {};    ///< A run stops short of the latest of these.
  int at_least = 1;         ///< A token after a shorter run is not mentioned.
  int at_most = INT32_MAX;  ///< A longer run counts as this long.
  /// If it is given, `breakers` holds sequences, as in `token_sequences`. Otherwise each of its ids is one breaker.
  id_view breaker_ends = {};

  [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return tokens.size(); }

  /// Before the engine has measured the runs.
  [[nodiscard]] LLMKIT_HOST_DEVICE touch operator[](int i) const { return {tokens[i]}; }
};

namespace detail {

/// Whether the token `id` is a whole breaker.
LLMKIT_DETAIL_INLINE bool is_breaker(const repeats& asked, int id) {
  if (!asked.breaker_ends.given()) return asked.breakers.contains(id);
  LLMKIT_DETAIL_NO_UNROLL
  for (int j = 0; j < asked.breaker_ends.size(); ++j) {
    const id_view breaker = sequence_at(asked.breakers, asked.breaker_ends, j);
    if (breaker.size() == 1 && breaker[0] == id) return true;
  }
  return false;
}

/// For a built-in map of `repeats`, which has no room for their lists: a token that is a whole breaker keeps its score.
template <class Bound>
concept skips_breakers = Bound::skips_breakers;

/// For `max_touches`: the stage mentions at most so many entries of a row's list.
struct some_of {
  id_list ids;
  std::int64_t most = INT32_MAX;
};

/// A source whose amounts are all 1 has its ids read as a plain list, which is faster. It is no member, since a user's
/// source that derives from one of ours may have other amounts.
template <class Source>
struct plain_ids_in {
  LLMKIT_HOST_DEVICE static id_view of(const Source& /*source*/) { return {}; }
};

template <>
struct plain_ids_in<each_id> {
  LLMKIT_HOST_DEVICE static id_view of(const each_id& source) { return source.ids; }
};

template <class Source>
concept touch_source = requires(const Source& source, int i) {
  { source.size() } -> std::convertible_to<int>;
  { source[i] } -> std::same_as<touch>;
};

template <class Source>
concept comparable = requires(const Source& source) {
  { source == source } -> std::same_as<bool>;
};

}  // namespace detail
}  // namespace llmkit
