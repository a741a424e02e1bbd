// Stages against repeating a run of tokens.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/stages/common.hpp>
#include <llmkit/stages/masks.hpp>

namespace llmkit {

struct dry_options {
  param<float> base = 1.75f;      ///< The penalty grows by this factor with each further token. Off below 1.
  param<int> allowed_length = 2;  ///< Continuing a shorter run costs nothing.
  param<int> last_n = -1;         ///< Only the newest this many tokens count; all do if it is negative.
  id_list breakers = {};          ///< Tokens that end a run, and that are never penalised.
  /// For breakers of several tokens. `breakers` then holds them back to back, and this their ends, as in
  /// `token_sequences`. Only a breaker of one token is never penalised.
  id_list breaker_ends = {};
};

namespace detail {

struct dry_stage {
  static constexpr const char* name = "dry";
  static constexpr float greatest_exponent = 60;

  struct bound {
    static constexpr bool skips_breakers = true;
    static constexpr bool is_monotone = true;

    float multiplier = 0;
    float log_base = 0;
    float allowed_length = 0;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return !(multiplier > 0 && log_base >= 0); }
    [[nodiscard]] LLMKIT_HOST_DEVICE static bool only_lowers() { return true; }
    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/, tally run) const {
      return score - multiplier * expf(fminf((run.largest - allowed_length) * log_base, greatest_exponent));
    }
  };

  param<float> multiplier;
  history past;
  dry_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    return {multiplier[row], log_base(row), static_cast<float>(options.allowed_length[row])};
  }
  [[nodiscard]] LLMKIT_HOST_DEVICE repeats touches(int row) const {
    const int last_n = options.last_n.value_or(row, -1);
    const int shortest = larger(options.allowed_length[row], 1);
    const float growth = log_base(row);
    const float until_capped = growth > 0 ? fminf(greatest_exponent / growth + 2, max_history) : 0;
    const id_view ends = options.breaker_ends[row];
    const bool has_lost_ends = options.breaker_ends.given() && !ends.given();  // their slot is off
    return {.tokens = past[row].last(last_n < 0 ? max_history : last_n),
            .breakers = options.breakers[row].first(has_lost_ends ? 0 : max_list),
            .at_least = shortest,
            .at_most = smaller(shortest, max_history) + static_cast<int>(until_capped),
            .breaker_ends = ends};
  }
  [[nodiscard]] some_of max_touches() const {
    return {past.tokens, options.last_n.is_within(0, INT32_MAX) ? options.last_n[0] : INT32_MAX};
  }

  // `logf` is too rough near 1 under fast math, and long runs multiply its error.
  [[nodiscard]] LLMKIT_HOST_DEVICE float log_base(int row) const {
    return smaller(log1pf(options.base[row] - 1), FLT_MAX);
  }

  void check(const checker& call) const {
    call.require("dry: multiplier", multiplier, "a number", is_a_number);
    call.require("dry: history", past);
    call.require("dry: base", options.base, "a number", is_a_number);
    call.require("dry: allowed_length", options.allowed_length);
    call.require("dry: last_n", options.last_n);
    call.require("dry: breakers", options.breakers);
    call.require("dry: breaker_ends", options.breaker_ends);
    if (options.breaker_ends.given() && !options.breakers.given()) {
      refuse("dry has breaker_ends but no breakers; it needs both");
    }
    if (options.breaker_ends.given() && options.breaker_ends.width() == 0 && options.breakers.width() > 0) {
      refuse("dry: breaker_ends is empty, so no breaker would count; leave it out for breakers of one token");
    }
  }
  void arguments(auto& each) {
    each("multiplier", multiplier);
    each("history", past);
    each("base", options.base, dry_options{}.base);
    each("allowed_length", options.allowed_length, dry_options{}.allowed_length);
    each("last_n", options.last_n, -1);
    each("breakers", options.breakers, id_list{});
    each("breaker_ends", options.breaker_ends, id_list{});
  }
};

struct no_repeat_ngram_stage {
  static constexpr const char* name = "no_repeat_ngram";

  param<int> n;
  history past;

  [[nodiscard]] LLMKIT_HOST_DEVICE static remove_touched bind(int /*row*/) { return {}; }
  [[nodiscard]] LLMKIT_HOST_DEVICE repeats touches(int row) const {
    const int length = n[row];
    if (length <= 0) return {};
    return {.tokens = past[row], .at_least = length - 1, .at_most = length - 1};
  }
  [[nodiscard]] id_list max_touches() const { return past.tokens; }

  void check(const checker& call) const {
    call.require("no_repeat_ngram: n", n);
    call.require("no_repeat_ngram: history", past);
  }
  void arguments(auto& each) {
    each("n", n);
    each("history", past);
  }
};

}  // namespace detail

/// DRY, "don't repeat yourself": a token that would continue a run of length `m` from earlier in `past` loses
/// `multiplier * base^(m - allowed_length)`. Off at 0 and below.
LLMKIT_HOST_DEVICE constexpr auto dry(param<float> multiplier, const history& past, dry_options options = {}) {
  return chain(detail::dry_stage{multiplier, past, options});
}

/// Removes the tokens that would complete a run of `n` that is in `past` already. Off at 0 and below.
LLMKIT_HOST_DEVICE constexpr auto no_repeat_ngram(param<int> n, const history& past) {
  return chain(detail::no_repeat_ngram_stage{n, past});
}

}  // namespace llmkit
