// Radix select over a key and a weight: finds the key with which a running weight, from the largest key down, reaches a
// target. Counts and probability masses, rows and lists, scores and distances all use it.
#pragma once

#include <llmkit/engine/common/histogram.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/common/statistics.hpp>

namespace llmkit::detail {

/// The key that is sought lies in `range`. Each round parts the range into bins, and keeps the one that holds it.
template <class Histogram>
struct radix_select {
  using weight = typename Histogram::weight;

  key_range range;
  weight target = 0;  ///< Counted from the end of the range.
  weight inside = 0;  ///< Of the range, after a round.

  /// Collective. One round, with an empty histogram. `for_each(visit)` calls `visit(key, weight)` for this thread's
  /// entries, which may lie outside the range. Returns false, and keeps the range, if they fall short of the target.
  ///
  /// Ties on score fill a sliver of their bin. With `Clamps`, the range also shrinks to the keys that were seen, which
  /// finds that sliver at once.
  template <bool Clamps = true, class Team, class Bins, class ForEach>
  LLMKIT_DETAIL_INLINE bool shrink(const Team& team, bin_adder<Team, Histogram> adder, const Bins& bins,
                                   ForEach for_each) {
    key least = range.end;
    key greatest = range.low;
    for_each([&](key entry, weight amount) {
      const bool counts = range.contains(entry);
      adder.add_if(counts, bins.of(entry), amount);
      if (Clamps && counts) {
        least = smaller(least, entry);
        greatest = larger(greatest, entry);
      }
    });
    if (!enter(bins, adder.crossing_of(target))) return false;
    if constexpr (Clamps) range = range.within({least_across(team, least), team.max(greatest) + 1});
    return true;
  }

  /// Ends a round whose histogram the caller has filled, and returns what `shrink` does.
  template <class Bins>
  LLMKIT_DETAIL_INLINE bool enter(const Bins& bins, const typename Histogram::crossing& found) {
    if (found.bin < 0) return false;
    range = range.within(bins.range_of(found.bin));
    target -= found.before;
    inside = found.inside;
    return true;
  }

  /// Collective. One round over equal parts of the range.
  template <class Team, class ForEach>
  LLMKIT_DETAIL_INLINE bool shrink(const Team& team, Histogram& memory, ForEach for_each) {
    return shrink(team, bin_adder<Team, Histogram>::cleared(team, memory), key_bins<Histogram::size>(range), for_each);
  }
};

}  // namespace llmkit::detail
