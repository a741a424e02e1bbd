// Pools the rows of a batch into one, with a block for each tile of columns.
//
// Row `r` goes into strand `r % strands`, and the strands are joined in order, so a sum is the same on every place.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/engine/common/plain_rows.hpp>

namespace llmkit::detail {

template <class T>
struct pool_work {
  static constexpr int strands = 64;
  static constexpr int max_threads = 512;
  static constexpr std::size_t block_bytes = sizeof(float) * strands * tile_width;

  batch<T> input;
  pool by = pool::max;
  float* pooled = nullptr;  ///< Whole tiles.
  std::uint32_t* nan_flags = nullptr;

  /// A GPU's warp takes four strands.
  static constexpr int warps_for(int rows) { return larger(smaller(rows, strands) + 3, 16) / 4; }

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int tile, std::byte* memory) const {
    wait_for_previous_kernel();
    let_next_kernel_start();
    auto* of_strand = reinterpret_cast<float(*)[tile_width]>(memory);
    const int rows = smaller(larger(input.live_rows[0], 0), input.scores.count);
    const int used = smaller(rows, strands);
    bool saw_nan = false;
    LLMKIT_DETAIL_NO_UNROLL
    for (int strand = team.thread_rank() / Team::tile_lanes; strand < used; strand += Team::size() / Team::tile_lanes) {
      const auto part = pool_strand(team, tile, strand, rows, saw_nan);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < part.size; ++i) of_strand[strand][part.id(i)] = part.scores[i];
    }
    saw_nan = team.any(saw_nan);
    if (team.thread_rank() == 0) nan_flags[tile] = saw_nan ? 1 : 0;
    for_each_index(team, tile_width, [&](int column) {
      float score = removed;
      for (int strand = 0; strand < used; ++strand) score = joined(score, of_strand[strand][column]);
      pooled[tile * tile_width + column] = score;
    });
  }

 private:
  /// For `relu_sum` both are 0 or more, or removed; then their sum is the largest, or is removed too.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float joined(float a, float b) const {
    const float best = max_of_numbers(a, b);
    return by == pool::max ? best : max_of_numbers(best, min_of_numbers(a + b, FLT_MAX));
  }

  /// The ids of the result count from the tile's start.
  template <class Team>
  LLMKIT_DETAIL_INLINE auto pool_strand(const Team& team, int tile, int strand, int rows, bool& saw_nan) const {
    using part = tile_part<T, Team::tile_lanes>;
    const int lane = team.thread_rank() % Team::tile_lanes;
    const float least = by == pool::max ? removed : 0.0f;
    part result;
    result.first_id = part::layout::first_id(0, lane);
    LLMKIT_DETAIL_UNROLL
    for (float& score : result.scores) score = removed;
    loaded_by<Team, T> next;
    next.template load<true>(input.scores.row(strand), input.scores.width, tile, lane);
    LLMKIT_DETAIL_NO_UNROLL
    for (int row = strand, left = rows - strand; left > 0; left -= strands) {
      part own = next.unpack();
      if (left > strands) next.template load<true>(input.scores.row(row += strands), input.scores.width, tile, lane);
      saw_nan |= clean_if_needed(own);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < part::size; ++i) {
        const float term = own.scores[i] == removed ? removed : max_of_numbers(own.scores[i], least);
        result.scores[i] = joined(result.scores[i], term);
      }
    }
    return result;
  }
};

}  // namespace llmkit::detail
