// Adds up a stage's mentions of each id, with integer atomics alone, so that their order does not matter.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/engine/common/fixed_point_sum.hpp>
#include <llmkit/engine/wide/overlay/arena.hpp>
#include <llmkit/engine/wide/overlay/run_lengths.hpp>

namespace llmkit::detail {

/// For a step whose source is `repeats`.
struct run_table {
  int* lengths = nullptr;
  bool is_measured = false;
};

/// Calls `visit(id, amount)` for each of a step's mentions of an id below `width`.
template <class Sources, int AtOnce, class Team, class Visit>
LLMKIT_DETAIL_INLINE void for_each_mention(const Team& team, const step& own, int width,
                                           [[maybe_unused]] run_table runs, Visit visit) {
  int count = 0;
  own.source.visit<Sources>(Sources{}, [&](const auto& source) { count = source.size(); });
  for_each_batch<AtOnce>(team, count, [&]<class Batch>(Batch batch) {
    touch mentions[Batch::size];
    guard_divisions_in(Sources{});
    own.source.visit<Sources>(Sources{}, [&]<class Source>(const Source& source) {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        mentions[j] = source[batch[j]];
        if constexpr (std::same_as<Source, repeats>) {
          if (!runs.is_measured) continue;
          const int length = runs.lengths[count - batch[j]];
          mentions[j] = {length >= source.at_least ? mentions[j].id : -1, static_cast<float>(length)};
        }
      }
    });
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < Batch::size; ++j) {
      const auto id = static_cast<std::uint64_t>(mentions[j].id);
      if (batch.has(j) && id < static_cast<std::uint64_t>(width)) visit(static_cast<int>(id), mentions[j].amount);
    }
  });
}

/// Whether two steps are known to make the same mentions.
template <class Sources>
LLMKIT_DETAIL_INLINE bool mention_alike(const step& a, const step& b) {
  bool alike = false;
  if (a.source.kind() != b.source.kind()) return false;
  a.source.visit<Sources>(Sources{}, [&]<class Source>([[maybe_unused]] const Source& of_a) {
    if constexpr (comparable<Source>) b.source.visit_as<Source>([&](const Source& of_b) { alike = of_a == of_b; });
  });
  return alike;
}

/// As a rule all amounts of an id are equal, and their sum is a product. Otherwise a second sweep adds them in fixed
/// point, scaled for each id by its largest amount.
template <class Team, class Sources>
class tallies {
 public:
  template <bool UsesGlobal>
  LLMKIT_DETAIL_INLINE tallies(const Team& team, const id_set& ids, int cells, int width,
                               overlay_arena<UsesGlobal>& memory)
      : team_(team),
        ids_(ids),
        cells_(cells),
        width_(width),
        peaks_(memory.template borrow<std::uint32_t>(cells)),
        low_(memory.template borrow<std::uint32_t>(cells)),
        high_(low_) {}

  /// Collective. Returns false for want of memory. Cells are cleared by the threads that `for_each_index` gives them
  /// to.
  ///
  /// `on_first(cell, id)` is called once for each id that is mentioned, before the last sync.
  template <bool UsesGlobal, class OnFirst>
  LLMKIT_DETAIL_INLINE bool count(const step& own, overlay_arena<UsesGlobal> memory, OnFirst on_first) {
    for_each_batch<4>(team_, cells_, [&]<class Batch>(Batch batch) {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Batch::size; ++j) {
        if (batch.has(j)) peaks_[batch[j]] = low_[batch[j]] = 0;
      }
    });
    team_.sync();

    run_table runs{.lengths = reinterpret_cast<int*>(low_)};
    if constexpr (Sources::template contains<repeats>) {
      if (own.source.kind() == Sources::template index_of<repeats>) {
        own.source.visit_as<repeats>([&](const repeats& asked) {
          runs = {memory.template borrow<int>(asked.size() + 1), true};
          if (!memory.is_exhausted()) run_lengths(team_, asked, runs.lengths).measure();
        });
        if (memory.is_exhausted()) return false;
      }
    }

    may_skip_mentions_ = runs.is_measured;
    std::uint32_t differences = 0;
    for_each_mention<Sources, 4>(team_, own, width_, runs, [&](int id, float amount) {
      const int cell = ids_.cell_of(id);
      const std::uint32_t before = team_.fetch_max(peaks_[cell], peak_of(amount));
      team_.fetch_add(low_[cell], 1);
      if (before == 0) {
        on_first(cell, id);
      } else {
        differences |= before ^ peak_of(amount);
      }
    });
    has_sums_ = team_.any(differences != 0);
    if (!has_sums_) return true;
    high_ = memory.template borrow<std::uint32_t>(cells_);
    if (memory.is_exhausted()) return false;
    add_up(own, runs);
    return true;
  }

  /// Whether the step may have mentioned fewer ids than it set bits for.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool may_skip_mentions() const { return may_skip_mentions_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_mentioned(int cell) const { return peaks_[cell] != 0; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE tally operator[](int cell) const {
    if (has_sums_) return tally_of(peaks_[cell], low_[cell], high_[cell]);
    const float largest = amount_of(peaks_[cell]);
    return {largest, product(largest, static_cast<float>(low_[cell]))};
  }

 private:
  LLMKIT_DETAIL_INLINE void add_up(const step& own, run_table runs) {
    for_each_index(team_, cells_, [&](int cell) { low_[cell] = high_[cell] = 0; });
    team_.sync();
    for_each_mention<Sources, 1>(team_, own, width_, runs, [&](int id, float amount) {
      const int cell = ids_.cell_of(id);
      add_in_halves(team_, low_[cell], high_[cell], units_of(amount, peaks_[cell]));
    });
    team_.sync();
  }

  Team team_;
  id_set ids_;
  int cells_;
  int width_;
  std::uint32_t* peaks_;
  std::uint32_t* low_;  ///< The count of the mentions, or else the low half of the sum.
  std::uint32_t* high_;
  bool has_sums_ = false;
  bool may_skip_mentions_ = false;
};

}  // namespace llmkit::detail
