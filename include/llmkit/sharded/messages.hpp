// What the ranks tell each other about a row, in the two protocols that do not send it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/common/mass.hpp>
#include <span>

namespace llmkit::detail {

/// Fills a list of entries. It comes last both by rank and by id.
LLMKIT_DETAIL_INLINE key no_entry() { return make_key(removed, last_id); }

/// A slice's first message. After it come the candidates, by id and with their input scores; or else the base keys of
/// the tokens that are to be ranked, with 0 for those of other slices.
struct slice_note {
  key peak = 0;  ///< The base key of the best entry.
  int first = 0;
  int end = 0;
  row_status status = row_status::ok;
  std::uint32_t gave_way = 0;  ///< Whether it was dead, and so ran without the steps that give way.
};

/// What the chain leaves of a slice. After it comes a `figures_body`.
struct slice_figures {
  key winner = 0;         ///< Of the draw within the slice, with its noise.
  mass total = 0;         ///< In units of `best`.
  mass depth = 0;         ///< For the entropy: the sum of each entry's mass times its distance from `best`.
  float best = removed;   ///< Of the row if the peaks were exchanged, and else of the slice.
  float score = removed;  ///< Of the winner, or of the given token.
  int ahead = 0;          ///< The entries that rank with the given token or before it.
  row_status status = row_status::ok;
};

/// The lists that follow a `slice_figures`.
struct figures_body {
  int top = 0;
  int listed = 0;  ///< The tokens of a row that are scored as a list.

  [[nodiscard]] LLMKIT_HOST_DEVICE int words() const { return top + (top + 1) / 2 + listed; }

  // It starts with the base keys of the top list. These are the offsets of the rest, in 32-bit words.

  [[nodiscard]] LLMKIT_HOST_DEVICE int top_scores() const { return 2 * top; }
  [[nodiscard]] LLMKIT_HOST_DEVICE int listed_scores() const { return 2 * (words() - listed); }  // less the best
  [[nodiscard]] LLMKIT_HOST_DEVICE int listed_ranks() const { return listed_scores() + listed; }
};

/// This rank's message for each row, and those of all ranks. Each is a `Head` and some 8-byte words.
template <class Head>
struct mailbox {
  static constexpr int head_words = sizeof(Head) / sizeof(key);

  key* own = nullptr;
  key* all = nullptr;
  int rows = 0;
  int ranks = 0;
  int words = 0;  ///< After each head.

  [[nodiscard]] LLMKIT_HOST_DEVICE std::int64_t words_of_rank() const {
    return std::int64_t{rows} * (head_words + words);
  }

  /// The same memory, for shorter messages.
  [[nodiscard]] mailbox with_words(int fewer) const { return {own, all, rows, ranks, fewer}; }

  [[nodiscard]] std::span<const std::byte> sent() const {
    return std::as_bytes(std::span(own, static_cast<std::size_t>(words_of_rank())));
  }
  [[nodiscard]] std::span<std::byte> received() const {
    return std::as_writable_bytes(std::span(all, static_cast<std::size_t>(ranks * words_of_rank())));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key* own_body(int row) const { return own + body_at(row); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE Head& own_head(int row) const {
    return *reinterpret_cast<Head*>(own_body(row) - head_words);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE const key* body(int rank, int row) const {
    return all + rank * words_of_rank() + body_at(row);
  }
  [[nodiscard]] LLMKIT_DETAIL_INLINE const Head& head(int rank, int row) const { return head_of(body(rank, row)); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE static const Head& head_of(const key* body) {
    return *reinterpret_cast<const Head*>(body - head_words);
  }

  /// Collective over a warp. The flags of the row in any slice.
  template <class Warp>
  [[nodiscard]] LLMKIT_DETAIL_INLINE row_status status_of(const Warp& warp, int row) const {
    row_status flags = row_status::ok;
    LLMKIT_DETAIL_NO_UNROLL
    for (int rank = warp.thread_rank(); rank < ranks; rank += Warp::size()) flags = flags | head(rank, row).status;
    const bool is_refused = warp.any(has(flags, row_status::refused));
    return status_of_input(warp.any(has(flags, row_status::saw_nan))) | (is_refused ? refused_status : row_status::ok);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t body_at(int row) const {
    return std::int64_t{row} * (head_words + words) + head_words;
  }
};

/// How many of the first `count` of `entries` pass `test`. Those that do come first.
template <class Test>
LLMKIT_DETAIL_INLINE int count_leading(const key* entries, int count, Test test) {
  int first = 0;
  LLMKIT_DETAIL_NO_UNROLL
  while (first < count) {
    const int middle = (first + count) / 2;
    const bool passes = test(entries[middle]);
    first = passes ? middle + 1 : first;
    count = passes ? count : middle;
  }
  return first;
}

}  // namespace llmkit::detail
