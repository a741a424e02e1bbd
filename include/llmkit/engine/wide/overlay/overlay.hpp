// What masks and stages with `touches` have made of a row, laid over the input, which is never changed.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/chain/step.hpp>
#include <llmkit/engine/common/tile_bits.hpp>
#include <llmkit/engine/common/tile_part.hpp>

namespace llmkit::detail {

/// The cells of a tile's first id, and of each word's.
struct alignas(8) tile_cells {
  int first = 0;
  std::uint32_t before_word = 0;  ///< A byte for each, counted from `first`.

  /// The cell of the id at `offset`, or of the next that has one. `word` holds its bit.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int at(unsigned offset, std::uint32_t word) const {
    const auto of_word = static_cast<int>(before_word >> offset / 32 * 8 & 0xff);
    return first + of_word + cuda::std::popcount(word & ~(~0u << offset % 32));
  }
};

/// A set of ids, numbered in their order. An id's number is its cell in the overlay's arrays.
struct id_set {
  tile_bits* bits = nullptr;
  tile_cells* cells = nullptr;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int cell_of(int id) const {
    return tile_cells(cells[tile_of(id)]).at(static_cast<unsigned>(id) % tile_width, word_of(bits, id));
  }
};

struct overlay {
  tile_bits* allowed = nullptr;  ///< By all masks so far.
  id_set touched;
  float* scores = nullptr;  ///< For each cell.
  float* aside = nullptr;   ///< For each cell, if one of `maps` starts a `choose_by`.
  step_set maps = 0;        ///< Those that `scores` went through. The last of them touches ids.
  bool has_mask = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool allows(int id) const {
    return !has_mask || (word_of(allowed, id) & bit_of(id)) != 0;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool holds(int id) const {
    return maps != 0 && (word_of(touched.bits, id) & bit_of(id)) != 0;
  }

  /// This overlay, for a caller who knows that all of it lies in shared memory, after `storage`, and that nothing is
  /// set aside.
  [[nodiscard]] LLMKIT_DETAIL_INLINE overlay beside(void* storage) const {
    const auto known = [&](auto* array) { return seen_from(storage, array); };
    return {known(allowed), {known(touched.bits), known(touched.cells)}, known(scores), nullptr, maps, has_mask};
  }

  /// Removes the entries that a mask removes.
  template <class T, int Lanes>
  LLMKIT_DETAIL_INLINE void mask(tile_part<T, Lanes>& part) const {
    if (!has_mask) return;
    const tile_bits own = allowed[tile_of(part.first_id)];
    for_each_run(part, [&](int first, unsigned offset) {
      const std::uint32_t bits = own.from(offset);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < run_length<T, Lanes>; ++i) {
        part.scores[first + i] = (bits & single_bit(i)) != 0 ? part.scores[first + i] : removed;
      }
    });
  }

  /// Gives the touched entries their scores, of which `all` has one in each cell.
  template <class T, int Lanes>
  LLMKIT_DETAIL_INLINE void patch(tile_part<T, Lanes>& part, const float* all) const {
    const tile_bits own = touched.bits[tile_of(part.first_id)];
    const tile_cells cells = touched.cells[tile_of(part.first_id)];
    for_each_run(part, [&](int first, unsigned offset) {
      std::uint32_t bits = own.from(offset);
      const float* next = all + cells.at(offset, own.word(static_cast<int>(offset / 32)));
      if constexpr (Lanes == 1) {
        for (; bits != 0; bits &= bits - 1) part.scores[first + lowest_bit(bits)] = *next++;
      } else {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < run_length<T, Lanes>; ++i) {
          if ((bits & single_bit(i)) != 0) part.scores[first + i] = *next++;
        }
      }
    });
  }

  /// Masks and patches a part, for a row with no other base map and no cut between the two.
  template <class Features, class Part>
  LLMKIT_DETAIL_INLINE void lay_over([[maybe_unused]] Part& part) const {
    if constexpr (Features::may_mask) mask(part);
    if (Features::may_touch && maps != 0) patch(part, scores);
  }

 private:
  /// A run is a part's neighbouring entries whose bits lie in one word.
  template <class T, int Lanes>
  static constexpr int run_length = Lanes == 1 ? 32 : tile_layout<T, Lanes>::run;

  /// Calls `visit(index in the part, offset in the tile)` for the first entry of each run.
  template <class T, int Lanes, class Visit>
  LLMKIT_DETAIL_INLINE static void for_each_run(const tile_part<T, Lanes>& part, Visit visit) {
    using layout = tile_layout<T, Lanes>;
    // The remainder changes nothing, but tells the compiler which word each run is in.
    const unsigned of_lane = Lanes == 1 ? 0 : static_cast<unsigned>(part.first_id) % (Lanes * layout::run);
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < layout::size; i += run_length<T, Lanes>)
      visit(i, of_lane | static_cast<unsigned>(layout::offset(i)));
  }
};

}  // namespace llmkit::detail
