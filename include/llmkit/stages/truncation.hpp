// Stages that keep the likeliest entries.
#pragma once

#include <cmath>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>

namespace llmkit {

struct top_p_options {
  param<int> min_keep = 1;     ///< The entries that stay whatever their mass.
  bool drop_crossing = false;  ///< Whether the entry that takes the mass past `p` goes; see `crossing`.
};

struct min_p_options {
  param<int> min_keep = 1;  ///< The entries that stay whatever their probability.
};

namespace detail {

struct top_k_stage {
  static constexpr stats needs = stats::none;

  param<int> k;

  [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
    const int count = k[row.index];
    return count > 0 ? keep_first(count) : keep_all();
  }

  void check(const checker& call) const { call.require("top_k: k", k); }
};

struct top_p_stage {
  static constexpr stats needs = stats::none;

  param<float> p;
  top_p_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
    const crossing entry = options.drop_crossing ? crossing::drop : crossing::keep;
    return keep_mass(p.value_or(row.index, 1), entry).min_keep(options.min_keep[row.index]);
  }

  void check(const checker& call) const {
    call.require("top_p: p", p, "0 or more", [](float value) { return value >= 0; });
    call.require("top_p: min_keep", options.min_keep);
  }
};

struct min_p_stage {
  static constexpr stats needs = stats::none;

  param<float> p;
  min_p_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
    const float share = p[row.index];
    if (!(share > 0)) return keep_all();
    const float distance = share < 1 ? -logf(share) : 0;
    return keep_within(distance + static_cast<float>(slack)).min_keep(options.min_keep[row.index]);
  }

  void check(const checker& call) const {
    call.require("min_p: p", p, "a number", [](float value) { return !std::isnan(value); });
    call.require("min_p: min_keep", options.min_keep);
  }
};

}  // namespace detail

/// Keeps exactly the first `k` entries: higher score first, then lower id. Off at 0 and below.
LLMKIT_HOST_DEVICE constexpr auto top_k(param<int> k) { return chain(detail::top_k_stage{k}); }

/// Keeps the likeliest entries until their probabilities reach `p`. Off at 1 and above.
LLMKIT_HOST_DEVICE constexpr auto top_p(param<float> p, top_p_options options = {}) {
  return chain(detail::top_p_stage{p, options});
}

/// Keeps the entries whose probability reaches `p` times the largest. Off at 0 and below.
LLMKIT_HOST_DEVICE constexpr auto min_p(param<float> p, min_p_options options = {}) {
  return chain(detail::min_p_stage{p, options});
}

}  // namespace llmkit
