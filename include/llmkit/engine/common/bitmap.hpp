// A bitmap is a set of ids: bit `i % 32` of word `i / 32` stands for the id `i`.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/spans.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/common/tile_bits.hpp>

namespace llmkit::detail {

LLMKIT_HOST_DEVICE constexpr int words_for(int bits) { return (bits + 31) / 32; }

/// The bits of word `index` that stand for ids below `width`.
LLMKIT_DETAIL_INLINE std::uint32_t bits_below(int width, int index) {
  const int left = width - 32 * index;
  return left >= 32 ? ~0u : (1u << larger(left, 0)) - 1;
}

/// Clears whole tiles.
template <class Team>
LLMKIT_DETAIL_INLINE void clear_bitmap(const Team& team, std::uint32_t* bitmap, int width) {
  for_each_index(team, tiles_in(width) * tile_bits::word_count, [&](int i) { bitmap[i] = 0; });
}

template <class Team>
LLMKIT_DETAIL_INLINE void set_bit(const Team& team, std::uint32_t* bitmap, int id) {
  team.set_bits(bitmap[static_cast<unsigned>(id) / 32], 1u << static_cast<unsigned>(id) % 32);
}

/// Collective.
template <class Team>
LLMKIT_DETAIL_INLINE int count_bits(const Team& team, const std::uint32_t* bitmap, int width) {
  int own = 0;
  for_each_index(team, words_for(width), [&](int i) { own += cuda::std::popcount(bitmap[i]); });
  return team.total(own);
}

/// Adds some entries of `part` to a bitmap that starts at the id `first_id`.
template <class Team, class Part>
LLMKIT_DETAIL_INLINE void add_to_bitmap(const Team& team, std::uint32_t* bitmap, int first_id, const Part& part,
                                        const typename Part::subset& chosen) {
  constexpr int run = Team::tile_lanes == 1 ? 32 : Part::layout::run;
  LLMKIT_DETAIL_UNROLL
  for (int i = 0; i < Part::size; i += run) {
    const std::uint32_t bits = chosen.word(i / 32) >> i % 32 & ~0u >> (32 - run);
    const auto at = static_cast<unsigned>(part.id(i) - first_id);
    if (bits != 0) team.set_bits(bitmap[at / 32], bits << at % 32);
  }
}

/// Collective over each warp. Overwrites the bits of the part's tile, without atomics, unless the part `is_repeat`. The
/// bitmap starts at the id `first_id`.
template <class Team, class Part>
LLMKIT_DETAIL_INLINE void store_bitmap([[maybe_unused]] const Team& team, std::uint32_t* bitmap, int first_id,
                                       const Part& part, const typename Part::subset& chosen,
                                       [[maybe_unused]] bool is_repeat) {
  if constexpr (Team::tile_lanes == 1) {
    for (int i = 0; i < tile_bits::word_count; ++i) bitmap[(part.first_id - first_id) / 32 + i] = chosen.word(i);
  } else {
    // A lane stores two bytes, half a tile apart. With runs of four, it first trades nibbles with its neighbour.
    std::uint32_t bits = chosen.word(0);
    unsigned byte = static_cast<unsigned>(part.first_id - first_id) / 8;
    if constexpr (Part::layout::run == 4) {
      const std::uint32_t other = team.exchange(bits, 1);
      const bool is_odd = team.thread_rank() % 2 != 0;
      bits = ((is_odd ? other >> 4 : bits) & 0x0f0f) | ((is_odd ? bits : other << 4) & 0xf0f0);
      byte += is_odd ? 4 : 0;
    }
    if (is_repeat) return;
    auto* bytes = reinterpret_cast<unsigned char*>(bitmap) + byte;
    bytes[0] = static_cast<unsigned char>(bits);
    bytes[tile_width / 16] = static_cast<unsigned char>(bits >> 8);
  }
}

}  // namespace llmkit::detail
