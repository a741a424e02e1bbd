// Answers a stage's own questions about a row's entries, where `row_stats` is not enough.
#pragma once

#include <llmkit/engine/common/mass.hpp>

namespace llmkit::detail {

/// `for_each(visit)` calls `visit(score, id)` for this thread's live entries. Each question is collective, and takes a
/// pass over them.
template <class Team, class ForEach>
class survey {
 public:
  LLMKIT_DETAIL_INLINE survey(const Team& team, ForEach for_each) : team_(team), for_each_(for_each) {}

  /// The key of the first entry that ranks after `before`, or 0 if there is none.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key first_after(key before) const {
    key first = 0;
    for_each_([&](float score, int id) {
      const key own = make_key(score, id);
      first = larger(first, own < before ? own : 0);
    });
    return team_.max(first);
  }

  /// The sum of `exp(score - best)` over the entries that pass `counts(score, id)`. None of them is above `best`.
  template <class Counts>
  [[nodiscard]] LLMKIT_DETAIL_INLINE float weight_where(float best, Counts counts) const {
    mass own = 0;
    for_each_([&](float score, int id) { own += to_mass(counts(score, id) ? relative_weight(score, best) : 0); });
    return static_cast<float>(team_.sum(own)) * (1 / static_cast<float>(unit_mass));
  }

 private:
  const Team& team_;
  ForEach for_each_;
};

}  // namespace llmkit::detail
