// XTC, "exclude top choices": now and then, removes all likely tokens but the least likely of them.
#pragma once

#include <cmath>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {

struct xtc_options {
  id_list protected_ids = {};  ///< They stay, and do not count as likely.
};

namespace detail {

struct xtc_stage {
  static constexpr const char* name = "xtc";

  struct bound {
    static constexpr stats needs = stats::log_sum;

    id_view protected_ids;
    float threshold = 0;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return !(threshold > 0); }
    [[nodiscard]] LLMKIT_HOST_DEVICE bool spares(coord at) const { return protected_ids.contains(at.id); }
    [[nodiscard]] LLMKIT_HOST_DEVICE auto cut(const row_stats& row) const {
      return keep_last_within(depth_of(logf(threshold), row));
    }
  };

  param<float> threshold;
  param<float> probability;
  xtc_options options;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row, float coin) const {
    return {options.protected_ids[row], coin < probability[row] ? threshold[row] : 0};
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE bool ignores_coin() const {
    return threshold.is_within(-INFINITY, 0) || probability.is_within(-INFINITY, 0) ||
           probability.is_within(1, INFINITY);
  }

  void check(const checker& call) const {
    call.require("xtc: threshold", threshold, "a number", is_a_number);
    call.require("xtc: probability", probability, "a number", is_a_number);
    call.require("xtc: protected_ids", options.protected_ids);
  }
  void arguments(auto& each) {
    each("threshold", threshold);
    each("probability", probability);
    each("protected_ids", options.protected_ids, id_list{});
  }
};

}  // namespace detail

/// With the chance `probability`, keeps only the last of the entries whose probability reaches `threshold`, and all
/// the others. Off if either is 0 or below.
LLMKIT_HOST_DEVICE constexpr auto xtc(param<float> threshold, param<float> probability, xtc_options options = {}) {
  return chain(detail::xtc_stage{threshold, probability, options});
}

}  // namespace llmkit
