// Penalties on the tokens that a row has seen.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {

/// How much an occurrence weighs, by its distance from the end of the history.
struct penalty_options {
  param<int> sustain = -1;   ///< The newest this many weigh 1; all do if it is negative.
  param<int> decay = 0;      ///< Over this many more, the weight falls to 0.
  bool skip_prompt = false;  ///< Whether only generated tokens count, as in OpenAI's API.
};

namespace detail {

/// Mentions each token with its weight.
struct occurrences {
  static constexpr bool divides_plainly = true;

  id_view tokens;
  int decay = 0;
  int fading = 0;  ///< The first this many weigh less than 1.

  [[nodiscard]] LLMKIT_HOST_DEVICE static occurrences in(id_view all, int sustain, int decay) {
    if (sustain < 0 || sustain >= all.size()) return {all};
    const int fading = decay > 0 ? smaller(all.size() - sustain, decay - 1) : 0;
    return {all.last(sustain + fading), decay, fading};
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return tokens.size(); }
  [[nodiscard]] LLMKIT_HOST_DEVICE touch operator[](int i) const {
    return {tokens[i], i < fading ? static_cast<float>(decay - fading + i) / static_cast<float>(decay) : 1};
  }

  bool operator==(const occurrences&) const = default;
};

template <>
struct plain_ids_in<occurrences> {
  LLMKIT_HOST_DEVICE static id_view of(const occurrences& source) {
    return source.fading == 0 ? source.tokens : id_view();
  }
};

struct repetition {
  static constexpr const char* name = "repetition_penalty";
  static constexpr const char* expected = "finite and above 0";
  LLMKIT_HOST_DEVICE static bool is_valid(float penalty) { return penalty > 0 && penalty <= FLT_MAX; }

  float penalty = 1;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/, tally seen) const {
    const float full = score > 0 ? score / penalty : score * penalty;
    return seen.largest == 1 ? full : score + seen.largest * (full - score);
  }
};

template <bool PerOccurrence>
struct subtraction {
  static constexpr const char* name = PerOccurrence ? "frequency_penalty" : "presence_penalty";
  static constexpr const char* expected = "a number";
  static constexpr bool divides_plainly = true;
  LLMKIT_HOST_DEVICE static bool is_valid(float penalty) { return !std::isnan(penalty); }

  float penalty = 0;

  LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/, tally seen) const {
    return score - penalty * (PerOccurrence ? seen.sum : seen.largest);
  }
};

/// `Effect{}` is off.
template <class Effect>
struct penalty_stage {
  static constexpr const char* name = Effect::name;

  struct bound : Effect {
    static constexpr bool is_monotone = true;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const {
      return this->penalty == Effect{}.penalty || !Effect::is_valid(this->penalty);
    }

    [[nodiscard]] LLMKIT_HOST_DEVICE bool only_lowers() const { return this->penalty > Effect{}.penalty; }
  };

  param<float> penalty;
  history past;
  penalty_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {{penalty.value_or(row, Effect{}.penalty)}}; }
  [[nodiscard]] LLMKIT_HOST_DEVICE occurrences touches(int row) const {
    const id_view all = past[row];
    const int prompt = options.skip_prompt ? larger(past.prompt_length[row], 0) : 0;
    return occurrences::in(all.last(all.size() - prompt), options.sustain.value_or(row, -1), options.decay[row]);
  }
  [[nodiscard]] some_of max_touches() const {
    if (!options.sustain.is_within(0, INT32_MAX) || !options.decay.is_number()) return {past.tokens};
    return {past.tokens, std::int64_t{options.sustain[0]} + larger(options.decay[0], 0)};
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE bool is_incomplete() const {
    return options.skip_prompt && !past.prompt_length.given() && !penalty.is(Effect{}.penalty);
  }

  void check(const checker& call) const {
    call.require(name, penalty, Effect::expected, Effect::is_valid);
    call.require(text_of(name, ": history"), past);
    call.require(text_of(name, ": sustain"), options.sustain);
    call.require(text_of(name, ": decay"), options.decay);
    if (is_incomplete()) checker::require_prompt_length(text_of(name, ": skip_prompt"), past.prompt_length);
  }
  void arguments(auto& each) {
    each("penalty", penalty);
    each("history", past);
    each("sustain", options.sustain, -1);
    each("decay", options.decay, 0);
    each("skip_prompt", options.skip_prompt, false);
  }
};

using repetition_penalty_stage = penalty_stage<repetition>;
using presence_penalty_stage = penalty_stage<subtraction<false>>;
using frequency_penalty_stage = penalty_stage<subtraction<true>>;

}  // namespace detail

/// Divides the positive scores of the tokens in `past` by `penalty`, and multiplies the others by it. Off at 1.
LLMKIT_HOST_DEVICE constexpr auto repetition_penalty(param<float> penalty, const history& past,
                                                     penalty_options options = {}) {
  return chain(detail::repetition_penalty_stage{penalty, past, options});
}

/// Takes `penalty` off the score of each token in `past`. Off at 0.
LLMKIT_HOST_DEVICE constexpr auto presence_penalty(param<float> penalty, const history& past,
                                                   penalty_options options = {}) {
  return chain(detail::presence_penalty_stage{penalty, past, options});
}

/// Takes `penalty` off a token's score for each time that it occurs in `past`. Off at 0.
LLMKIT_HOST_DEVICE constexpr auto frequency_penalty(param<float> penalty, const history& past,
                                                    penalty_options options = {}) {
  return chain(detail::frequency_penalty_stage{penalty, past, options});
}

}  // namespace llmkit
