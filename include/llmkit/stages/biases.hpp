// Stages that add to the scores of given ids.
#pragma once

#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/token_sequences.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {

namespace detail {

struct add_amounts {
  static constexpr bool is_monotone = true;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/, tally amounts) const { return score + amounts.sum; }
};

template <class A, class B>
void require_same_width(const char* first_name, const A& first, const char* second_name, const B& second) {
  if (first.width() != second.width()) {
    refuse(first_name, " has ", first.width(), " entries a row, but ", second_name, " has ", second.width());
  }
}

struct logit_bias_stage {
  static constexpr const char* name = "logit_bias";

  struct pairs {
    id_view ids;
    value_view values;

    [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return smaller(ids.size(), values.size()); }
    [[nodiscard]] LLMKIT_HOST_DEVICE touch operator[](int i) const { return {ids[i], values[i]}; }
  };

  id_list ids;
  value_list values;

  [[nodiscard]] LLMKIT_HOST_DEVICE static add_amounts bind(int /*row*/) { return {}; }
  [[nodiscard]] LLMKIT_HOST_DEVICE pairs touches(int row) const { return {ids[row], values[row]}; }
  [[nodiscard]] id_list max_touches() const { return ids; }

  void check(const checker& call) const {
    call.require("logit_bias: ids", ids);
    call.require("logit_bias: values", values);
    require_same_width("logit_bias: ids", ids, "values", values);
  }
  void arguments(auto& each) {
    each("ids", ids);
    each("values", values);
  }
};

/// Mentions the last token of each sequence whose other tokens end the history.
struct completions {
  id_view past;
  id_view tokens;
  id_view ends;
  value_view biases;

  [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return past.given() ? smaller(ends.size(), biases.size()) : 0; }
  [[nodiscard]] LLMKIT_HOST_DEVICE touch operator[](int j) const { return mention(past, tokens, ends, biases, j); }

 private:
  // A call, since the engine reads a source in many places.
  LLMKIT_DETAIL_OUTLINE static touch mention(id_view past, id_view tokens, id_view ends, value_view biases, int j) {
    const id_view sequence = sequence_at(tokens, ends, j);
    if (sequence.size() == 0 || !ends_with(past, sequence.first(sequence.size() - 1))) return {};
    return {sequence[sequence.size() - 1], biases[j]};
  }
};

struct sequence_bias_stage {
  static constexpr const char* name = "sequence_bias";

  token_sequences sequences;
  value_list biases;
  history past;

  [[nodiscard]] LLMKIT_HOST_DEVICE static add_amounts bind(int /*row*/) { return {}; }
  [[nodiscard]] LLMKIT_HOST_DEVICE completions touches(int row) const {
    return {past[row], sequences.tokens[row], sequences.ends[row], biases[row]};
  }
  [[nodiscard]] int max_touches() const { return biases.width(); }

  void check(const checker& call) const {
    call.require("sequence_bias: tokens", sequences.tokens);
    call.require("sequence_bias: ends", sequences.ends);
    call.require("sequence_bias: biases", biases);
    call.require("sequence_bias: history", past);
    require_both_lists(name, sequences);
    require_same_width("sequence_bias: ends", sequences.ends, "biases", biases);
  }
  void arguments(auto& each) {
    each("tokens", sequences.tokens);
    each("ends", sequences.ends);
    each("biases", biases);
    each("history", past);
  }
};

}  // namespace detail

/// Adds `values[i]` to the score of `ids[i]`. The values of a repeated id add up.
LLMKIT_HOST_DEVICE constexpr auto logit_bias(const id_list& ids, const value_list& values) {
  return chain(detail::logit_bias_stage{ids, values});
}

/// Adds `biases[j]` to the last token of sequence `j` if `past` ends with the rest of it. -inf bans the sequence.
LLMKIT_HOST_DEVICE constexpr auto sequence_bias(const token_sequences& sequences, const value_list& biases,
                                                const history& past) {
  return chain(detail::sequence_bias_stage{sequences, biases, past});
}

}  // namespace llmkit
