// A sample of a row: one spot of neighbouring entries, which share a load from memory, out of each stretch.
#pragma once

#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/engine/common/spans.hpp>

namespace llmkit::detail {

inline constexpr int spot_width = 4;

/// Clean scores.
struct alignas(16) spot {
  float scores[spot_width];
};

template <class Team, class Row>
class row_sample {
 public:
  /// The row has `gap` entries for each one of the sample. `memory` holds the sample, if it fits.
  LLMKIT_DETAIL_INLINE row_sample(const Team& team, const Row& row, int gap, byte_span memory)
      : team_(team),
        row_(row),
        gap_(static_cast<std::uint32_t>(gap)),
        held_(reinterpret_cast<spot*>(memory.data)),
        is_held_(memory.size / sizeof(float) / spot_width * spot_width * gap_ >= static_cast<unsigned>(row.width)) {}

  /// Calls `visit(spot, its first id)` for this thread's share. Entries past the row's end come as removed ones.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void draw(Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = team_.thread_rank(); has(index); index += Team::size()) {
      const spot own = load(first_id(index));
      if (is_held_) held_[index] = own;
      visit(own, first_id(index));
    }
  }

  /// Visits the spots of an earlier `draw` again, from memory if they were kept.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void revisit(Visit visit) const {
    if (!is_held_) [[unlikely]] {
      return draw(visit);
    }
    LLMKIT_DETAIL_NO_UNROLL
    for (int index = team_.thread_rank(); has(index); index += Team::size()) visit(spot(held_[index]), first_id(index));
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has(int index) const {
    return static_cast<int>(static_cast<std::uint32_t>(index) * gap_ * spot_width) < row_.width;
  }

  /// The offset in the stretch is hashed, so that no period in the scores can meet it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int first_id(int index) const {
    const auto stretch = static_cast<std::uint32_t>(index);
    const std::uint32_t hashed = (stretch * 0x9E3779B9u + 0x7F4A7C15u) * (2 * stretch + 0x85EBCA6Bu);
    const auto offset = static_cast<std::uint32_t>(std::uint64_t{hashed} * gap_ >> 32);
    return static_cast<int>((stretch * gap_ + offset) * spot_width);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE spot load(int first) const {
    const Row rest = row_.from(smaller(first, row_.width));
    spot loaded;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < spot_width; ++i) loaded.scores[i] = clean(i < rest.width ? rest.at(i) : removed);
    return loaded;
  }

  Team team_;
  const Row& row_;
  std::uint32_t gap_;
  spot* held_;
  bool is_held_;
};

}  // namespace llmkit::detail
