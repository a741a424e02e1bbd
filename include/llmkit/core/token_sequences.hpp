// Lists of token sequences, as biases and stops take them.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/list.hpp>
#include <string_view>

namespace llmkit {

/// Sequences of tokens, back to back. Sequence `j` is `tokens[ends[j - 1]]` up to, but not including,
/// `tokens[ends[j]]`. One that is empty or lies outside `tokens` is ignored, so pad `ends` with 0.
struct token_sequences {
  id_list tokens = {};
  id_list ends = {};
};

namespace detail {

/// With one of its lists alone it would hold no sequence, and so do nothing.
inline void require_both_lists(std::string_view name, const token_sequences& sequences) {
  if (sequences.tokens.given() == sequences.ends.given()) return;
  refuse(name, sequences.tokens.given() ? " has tokens but no ends" : " has ends but no tokens", "; it needs both");
}

/// Sequence `j` of a row's lists. It is empty if it is to be ignored.
LLMKIT_DETAIL_INLINE id_view sequence_at(const id_view& tokens, const id_view& ends, int j) {
  const std::int64_t begin = j > 0 ? ends[j - 1] : 0;
  const std::int64_t end = ends[j];
  const bool is_within = begin >= 0 && begin < end && end <= tokens.size();
  return tokens.first(is_within ? static_cast<int>(end) : 0).last(is_within ? static_cast<int>(end - begin) : 0);
}

LLMKIT_DETAIL_INLINE bool ends_with(const id_view& tokens, const id_view& tail) {
  if (tail.size() > tokens.size()) return false;
  LLMKIT_DETAIL_NO_UNROLL
  for (int back = 1; back <= tail.size(); ++back) {
    if (tail[tail.size() - back] != tokens[tokens.size() - back]) return false;
  }
  return true;
}

}  // namespace detail
}  // namespace llmkit
