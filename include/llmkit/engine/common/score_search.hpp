// Turns a test on scores into the exact score at which it starts to pass.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// Collective over each warp. The lowest score that passes `test`, which is monotonic and which `highest` passes.
///
/// Each round tries 32 floats. The first tries those next to `guess`, so a good one saves the other seven.
template <class Team, class Test>
LLMKIT_DETAIL_INLINE float lowest_score_where(const Team& team, float highest, float guess, Test test) {
  std::uint32_t fails = ordinal_of(removed);
  std::uint32_t passes = ordinal_of(highest);
  std::uint32_t start = larger(fails, smaller(passes, ordinal_of(clean(guess))) - 16);
  std::uint32_t stride = 1;
  LLMKIT_DETAIL_NO_UNROLL
  while (passes - fails > 1) {
    const auto probe = [&](int i) {
      return start + smaller(passes - start, stride * static_cast<std::uint32_t>(i + 1));
    };
    const std::uint32_t passing =
        team.bits_where([&](int i) { return probe(i) == passes || test(score_at_ordinal(probe(i))); });
    const int first = passing == 0 ? 32 : lowest_bit(passing);
    if (first > 0) fails = probe(first - 1);
    if (first < 32) passes = probe(first);
    start = fails;
    stride = (passes - fails - 1) / 32 + 1;
  }
  return score_at_ordinal(passes);
}

/// Collective over each warp. The lowest score that `mapped` leaves live, or +inf. It keeps the order, so it removes
/// the scores below some threshold, if any. No score is above `highest`.
template <class Team, class Mapped>
LLMKIT_DETAIL_INLINE float lowest_score_left(const Team& team, float highest, Mapped mapped) {
  const auto stays = [&](float score) { return mapped(score) != removed; };
  if (stays(-FLT_MAX)) return -FLT_MAX;
  return stays(highest) ? lowest_score_where(team, highest, 0, stays) : INFINITY;
}

}  // namespace llmkit::detail
