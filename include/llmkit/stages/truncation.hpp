// Stages that keep the likeliest entries.
#pragma once

#include <cmath>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {

struct top_p_options {
  param<int> min_keep = 1;     ///< The entries that stay whatever their mass.
  bool drop_crossing = false;  ///< Whether the entry that takes the mass past `p` goes; see `crossing`.
};

struct cutoff_options {
  param<int> min_keep = 1;  ///< The entries that stay in any case: the first in the stage's order.
};

namespace detail {

struct top_k_stage {
  static constexpr const char* name = "top_k";
  static constexpr bool divides_plainly = true;
  static constexpr bool only_counts = true;
  static constexpr stats needs = stats::none;

  param<int> k;

  [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
    const int count = k[row.index];
    return count > 0 ? keep_first(count) : keep_all();
  }

  [[nodiscard]] int known_count() const { return k.is_number() ? k[0] : 0; }

  void check(const checker& call) const { call.require("top_k: k", k); }
  void arguments(auto& each) { each("k", k); }
};

struct top_p_stage {
  static constexpr const char* name = "top_p";
  static constexpr bool divides_plainly = true;
  static constexpr stats needs = stats::none;

  param<float> p;
  top_p_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
    const crossing entry = options.drop_crossing ? crossing::drop : crossing::keep;
    return keep_mass(p.value_or(row.index, 1), entry).min_keep(options.min_keep[row.index]);
  }

  void check(const checker& call) const {
    call.require("top_p: p", p, "0 or more", is_not_negative);
    call.require("top_p: min_keep", options.min_keep);
  }
  void arguments(auto& each) {
    each("p", p);
    each("min_keep", options.min_keep, 1);
    each("drop_crossing", options.drop_crossing, false);
  }
};

template <>
inline constexpr bool never_asks_threshold<top_k_stage> = true;

template <>
inline constexpr bool never_asks_threshold<top_p_stage> = true;

struct min_p_stage {
  static constexpr const char* name = "min_p";
  static constexpr bool divides_plainly = true;
  static constexpr stats needs = stats::none;

  param<float> p;
  cutoff_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
    const float share = p[row.index];
    if (!(share > 0)) return keep_all();
    const float distance = share < 1 ? -logf(share) : 0;
    return keep_within(distance + static_cast<float>(slack)).min_keep(options.min_keep[row.index]);
  }

  void check(const checker& call) const {
    call.require("min_p: p", p, "a number", is_a_number);
    call.require("min_p: min_keep", options.min_keep);
  }
  void arguments(auto& each) {
    each("p", p);
    each("min_keep", options.min_keep, 1);
  }
};

struct above_stage {
  static constexpr const char* name = "above";

  struct bound {
    static constexpr bool keeps_order = true;

    float threshold = removed;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return !(threshold > removed); }
    LLMKIT_HOST_DEVICE float operator()(float score, coord /*at*/) const { return score > threshold ? score : removed; }
  };

  param<float> threshold;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const { return {threshold.value_or(row, removed)}; }

  void check(const checker& call) const { call.require("above: threshold", threshold, "a number", is_a_number); }
  void arguments(auto& each) { each("threshold", threshold); }
};

}  // namespace detail

/// Keeps exactly the first `k` entries: higher score first, then lower id. Off at 0 and below.
LLMKIT_HOST_DEVICE constexpr auto top_k(param<int> k) { return chain(detail::top_k_stage{k}); }

/// Keeps the likeliest entries until their probabilities reach `p`. Off at 1 and above.
LLMKIT_HOST_DEVICE constexpr auto top_p(param<float> p, top_p_options options = {}) {
  return chain(detail::top_p_stage{p, options});
}

/// Keeps the entries whose probability reaches `p` times the largest. Off at 0 and below.
LLMKIT_HOST_DEVICE constexpr auto min_p(param<float> p, cutoff_options options = {}) {
  return chain(detail::min_p_stage{p, options});
}

/// Keeps the scores strictly above `threshold`, and may keep none. Off at -inf.
LLMKIT_HOST_DEVICE constexpr auto above(param<float> threshold) { return chain(detail::above_stage{threshold}); }

}  // namespace llmkit
