// The router of Phi-MoE, as it runs for inference.
#pragma once

#include <cmath>
#include <llmkit/core/arithmetic.hpp>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/stages/common.hpp>

namespace llmkit {
namespace detail {

struct sparse_mixer_stage {
  static constexpr const char* name = "sparse_mixer";
  static constexpr float usual_jitter = 0.01f;

  struct weighed_id {
    int id = -1;
    float weight = 0;
  };

  struct adapted {
    static constexpr bool takes_removed = true;
    static constexpr bool divides_plainly = true;

    weighed_id one;
    weighed_id other;

    LLMKIT_HOST_DEVICE float operator()(float /*score*/, coord at) const {
      return at.id == one.id ? one.weight : (at.id == other.id ? other.weight : removed);
    }
  };

  struct bound {
    static constexpr bool surveys = true;
    static constexpr stats needs = stats::none;

    float reach = NAN;  ///< How far a rival may lie below a pick, as a share of the larger of their magnitudes.
    adapted picks;

    [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return !(reach >= 0); }
    [[nodiscard]] LLMKIT_HOST_DEVICE adapted adapt(const row_stats& /*row*/) const { return picks; }

    template <class Survey>
    [[nodiscard]] LLMKIT_DETAIL_INLINE bound after(const Survey& entries) const {
      bound found = *this;
      key pick = no_edge;
      LLMKIT_DETAIL_NO_UNROLL
      for (int turn = 0; turn < 2; ++turn) {  // as a loop, the survey's passes are compiled once
        pick = entries.first_after(pick);
        const float best = score_of(pick);
        const float rivals = entries.weight_where(best, [&](float score, int id) {
          const float farthest = product(reach, max_of_numbers(fabsf(score), best));
          return make_key(score, id) <= pick && !(difference(best, score) > farthest);
        });
        found.picks.other = found.picks.one;
        found.picks.one = {id_of(pick), fast_reciprocal(rivals)};
      }
      return found;
    }
  };

  param<float> jitter = usual_jitter;

  [[nodiscard]] LLMKIT_HOST_DEVICE bound bind(int row) const {
    return {.reach = jitter.value_or(row, NAN) * static_cast<float>(2 * (1 + slack)), .picks = {}};
  }

  void check(const checker& call) const { call.require("sparse_mixer: jitter", jitter, "0 or more", is_not_negative); }
  void arguments(auto& each) { each("jitter", jitter, usual_jitter); }
};

}  // namespace detail

/// Keeps the best two entries. Each gets its probability among itself and its rivals: the entries after it whose score
/// `s` is at most `2 * jitter * max(|s|, its own)` lower.
LLMKIT_HOST_DEVICE constexpr auto sparse_mixer(param<float> jitter = detail::sparse_mixer_stage::usual_jitter) {
  return chain(detail::sparse_mixer_stage{jitter});
}

}  // namespace llmkit
