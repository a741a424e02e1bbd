// Adds rows of activations to their batches' unions, with a block for each row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/bitmap.hpp>
#include <llmkit/engine/common/tile_load.hpp>

namespace llmkit::detail {

template <class T>
struct union_work {
  static constexpr int max_threads = 256;

  matrix<const T> activations;
  const std::uint32_t* places = nullptr;  ///< Of each row, after the shuffle.
  int batch_size = 1;
  int batches = 0;
  /// For each batch, a bit for each neuron of whole tiles, in the order of the loads. Batches of one row need none.
  std::uint32_t* unions = nullptr;
  std::uint32_t* counts = nullptr;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    const int batch = static_cast<int>(places[row]) / batch_size;
    if (batch >= batches) return;
    const int tiles = tiles_in(activations.width);
    const int lane = team.thread_rank() % Team::tile_lanes;
    int added = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int tile = team.thread_rank() / Team::tile_lanes; tile < tiles; tile += Team::size() / Team::tile_lanes) {
      loaded_by<Team, T> bits;
      bits.template load<true>(activations.row(row), activations.width, tile, lane);
      const auto part = bits.unpack();
      const typename decltype(part)::subset active([&](int i) { return part.scores[i] > 0; });
      const std::int64_t first_word = (std::int64_t{batch} * tiles + tile) * tile_bits::word_count;
      for (int word = 0; word < words_for(part.size); ++word) {
        const int first_bit = lane * part.size + 32 * word;
        added += add(team, first_word + first_bit / 32, active.word(word) << first_bit % 32);
      }
    }
    added = team.warp().total(added);
    if (team.thread_rank() % Team::warp_size == 0) team.fetch_add(counts[batch], static_cast<std::uint32_t>(added));
  }

 private:
  /// Returns how many of the bits are new.
  template <class Team>
  LLMKIT_DETAIL_INLINE int add(const Team& team, std::int64_t word, std::uint32_t bits) const {
    if (bits != 0 && unions != nullptr) bits &= ~team.set_bits(unions[word], bits);
    return cuda::std::popcount(bits);
  }
};

}  // namespace llmkit::detail
