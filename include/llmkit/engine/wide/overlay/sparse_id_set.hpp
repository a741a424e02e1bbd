// Numbers a few ids that lie in few tiles. Only those tiles have a bitmap, so it fits a block's own storage.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/common/tile_bits.hpp>

namespace llmkit::detail {

/// For rows of up to `RowTiles` tiles. To find an id takes two loads and no branch.
template <int RowTiles>
class sparse_id_set {
 public:
  static constexpr int most_tiles = UINT8_MAX;

  /// Collective. Numbers `count` distinct ids `id_at(i)`, which lie in the listed tiles. `counter` is the team's. The
  /// set is ready after the next sync.
  template <class Team, class IdAt>
  LLMKIT_DETAIL_INLINE void fill(const Team& team, const std::uint16_t* tiles, int tile_count, int count, IdAt id_at,
                                 std::uint32_t& counter) {
    const int used_words = (tile_count + 1) * tile_bits::word_count;
    for_each_index(team, RowTiles, [&](int tile) { bitmap_of_tile_[tile] = 0; });
    for_each_index(team, used_words, [&](int i) { words_[i] = {}; });
    team.sync();
    if (team.thread_rank() == 0) counter = 0;
    for_each_index(team, tile_count, [&](int i) { bitmap_of_tile_[tiles[i]] = static_cast<std::uint8_t>(i + 1); });
    team.sync();
    for_each_index(team, count, [&](int i) { team.set_bits(words_[word_for(id_at(i))].bits, bit_of(id_at(i))); });
    team.sync();
    for_each_index(team, used_words, [&](int i) {
      const auto size = static_cast<std::uint32_t>(cuda::std::popcount(words_[i].bits));
      if (size > 0) words_[i].first_cell = team.fetch_add(counter, size);
    });
  }

  /// -1 if the id is not in the set.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int cell_of(int id) const {
    const word own = words_[word_for(id)];
    const int cell = static_cast<int>(own.first_cell) + cuda::std::popcount(own.bits & (bit_of(id) - 1));
    return (own.bits & bit_of(id)) != 0 ? cell : -1;
  }

 private:
  struct alignas(8) word {
    std::uint32_t bits;
    std::uint32_t first_cell;
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE unsigned word_for(int id) const {
    constexpr unsigned each = tile_bits::word_count;
    return bitmap_of_tile_[tile_of(id)] * each + static_cast<unsigned>(id) / 32 % each;
  }

  std::uint8_t bitmap_of_tile_[RowTiles];  ///< The first bitmap is empty, and serves all other tiles.
  word words_[(most_tiles + 1) * tile_bits::word_count];
};

}  // namespace llmkit::detail
