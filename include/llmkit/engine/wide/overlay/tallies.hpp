// Adds up a stage's mentions of each id, with integer atomics alone, so that their order does not matter.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/fixed_point_sum.hpp>
#include <llmkit/engine/wide/overlay/arena.hpp>
#include <llmkit/engine/wide/overlay/mentions.hpp>

namespace llmkit::detail {

/// For a caller of `tallies::count` who knows each cell's id. The counts then need not be read back.
struct no_naming {
  LLMKIT_DETAIL_INLINE void operator()(int /*cell*/, int /*id*/) const {}
};

/// As a rule all amounts of an id are equal, and their sum is a product. Otherwise a second sweep adds them in fixed
/// point, scaled for each id by its largest amount. `Cells` is an `id_set` or a `sparse_id_set`.
template <class Team, class Sources, class Cells>
class tallies {
 public:
  template <bool UsesGlobal>
  LLMKIT_DETAIL_INLINE tallies(const Team& team, Cells ids, int cells, int width, overlay_arena<UsesGlobal>& memory)
      : team_(team),
        ids_(ids),
        cells_(cells),
        width_(width),
        low_(memory.template borrow<std::uint32_t>(cells)),  // first, so that it gets the fastest memory
        peaks_(memory.template borrow<std::uint32_t>(cells)),
        high_(low_) {}

  /// Collective. Returns false for want of memory. Cells are cleared by the threads that `for_each_index` gives them
  /// to.
  ///
  /// `on_first(cell, id)` is called for each id that is mentioned, before the last sync.
  template <bool UsesGlobal, class OnFirst>
  LLMKIT_DETAIL_INLINE bool count(const step& own, overlay_arena<UsesGlobal> memory, OnFirst on_first) {
    constexpr int least_budget = 256;
    run_reader runs;
    may_skip_mentions_ = false;
    if_repeats<Sources>(own, [&](const repeats& asked) {
      runs = {asked.at_least, longest_run(team_, asked), least_budget + 2 * asked.size() / Team::size()};
      may_skip_mentions_ = true;
    });
    const id_view plain = plain_ids_of<Sources>(own);
    are_units_ = plain.given();

    LLMKIT_DETAIL_NO_UNROLL
    for (;;) {
      has_sums_ = team_.any(sweep_once(own, plain, runs, on_first));
      if (!may_skip_mentions_ || !team_.any(runs.budget < 0)) break;
      if_repeats<Sources>(own, [&](const repeats& asked) {
        int* table = memory.template borrow<int>(asked.size() + 1);
        if (!memory.is_exhausted()) run_lengths(team_, asked.tokens, runs.longest, table).measure();
        runs = {runs.shortest, runs.longest, INT32_MAX, table};
      });
      if (memory.is_exhausted()) return false;
    }
    if (!has_sums_) return true;

    high_ = memory.template borrow<std::uint32_t>(cells_);
    if (memory.is_exhausted()) return false;
    runs.budget = INT32_MAX;
    add_up(own, runs);
    return true;
  }

  /// Whether the step may have mentioned fewer ids than it set bits for.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool may_skip_mentions() const { return may_skip_mentions_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_mentioned(int cell) const {
    return (has_sums_ ? peaks_ : low_)[cell] != 0;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE tally operator[](int cell) const {
    if (has_sums_) return tally_of(peaks_[cell], low_[cell], high_[cell]);
    const float largest = are_units_ ? 1 : amount_of(peaks_[cell]);
    return {largest, product(largest, static_cast<float>(low_[cell]))};
  }

 private:
  /// Finds each id's count and largest amount. Returns whether this thread saw two amounts of one id differ.
  template <class OnFirst>
  LLMKIT_DETAIL_INLINE bool sweep_once(const step& own, const id_view& plain, run_reader& runs, OnFirst on_first) {
    for_each_batch<4>(team_, cells_, [&]<class Batch>(Batch batch) {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        if (batch.has(j)) peaks_[batch[j]] = low_[batch[j]] = 0;
      }
    });
    team_.sync();

    const auto count_one = [&](int cell, int id) {
      if (team_.fetch_add(low_[cell], 1) == 0) on_first(cell, id);
    };
    if (are_units_) {
      for_each_listed(team_, plain, width_, [&](int id) { return ids_.cell_of(id); }, count_one);
      return false;
    }

    std::uint32_t differences = 0;
    for_each_mention<Sources>(team_, own, width_, runs, [&](int id, float amount) {
      const int cell = ids_.cell_of(id);
      if (cell < 0) return;
      count_one(cell, id);
      if (const std::uint32_t before = team_.fetch_max(peaks_[cell], peak_of(amount)); before != 0)
        differences |= before ^ peak_of(amount);
    });
    return differences != 0;
  }

  LLMKIT_DETAIL_INLINE void add_up(const step& own, run_reader& runs) {
    for_each_index(team_, cells_, [&](int cell) { low_[cell] = high_[cell] = 0; });
    team_.sync();
    for_each_mention<Sources>(team_, own, width_, runs, [&](int id, float amount) {
      if (const int cell = ids_.cell_of(id); cell >= 0)
        add_in_halves(team_, low_[cell], high_[cell], units_of(amount, peaks_[cell]));
    });
    team_.sync();
  }

  Team team_;
  Cells ids_;
  int cells_;
  int width_;
  std::uint32_t* low_;  ///< The count of the mentions, or else the low half of the sum.
  std::uint32_t* peaks_;
  std::uint32_t* high_;
  bool are_units_ = false;  ///< Whether all amounts are 1, so that there are no peaks.
  bool has_sums_ = false;
  bool may_skip_mentions_ = false;
};

}  // namespace llmkit::detail
