// A set of ids as bits, a tile at a time.
#pragma once

#include <cstdint>
#include <llmkit/core/noise.hpp>

namespace llmkit::detail {

/// One bit for each id of a tile.
struct alignas(16) tile_bits {
  static constexpr int word_count = tile_width / 32;

  std::uint32_t words[word_count];

  /// `words[index]`, by selects: a run-time index would move them out of their registers.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t word(int index) const {
    const std::uint32_t front = (index & 1) != 0 ? words[1] : words[0];
    const std::uint32_t back = (index & 1) != 0 ? words[3] : words[2];
    return (index & 2) != 0 ? back : front;
  }

  /// The bits from `offset` to the end of its word.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t from(unsigned offset) const {
    return word(static_cast<int>(offset / 32)) >> offset % 32;
  }
};

LLMKIT_DETAIL_INLINE std::uint32_t& word_of(tile_bits* bits, int id) {
  return bits[tile_of(id)].words[static_cast<unsigned>(id) % tile_width / 32];
}

LLMKIT_DETAIL_INLINE std::uint32_t bit_of(int id) { return 1u << static_cast<unsigned>(id) % 32; }

}  // namespace llmkit::detail
