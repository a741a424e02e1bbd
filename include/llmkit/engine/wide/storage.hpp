// The memory in which a team works on one row: shared memory on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/engine/chain/step.hpp>
#include <llmkit/engine/common/mass.hpp>
#include <llmkit/engine/wide/overlay/overlay.hpp>

namespace llmkit::detail {

/// The summaries of this many tiles fit the storage. Wider rows keep theirs in scratch, and go a span at a time.
inline constexpr int resident_tiles = 2048;

inline constexpr int candidate_capacity = 1024;
inline constexpr int finalist_capacity = 256;
inline constexpr int shortlist_capacity = 128;
inline constexpr int histogram_bins = 1024;

LLMKIT_HOST_DEVICE constexpr int tiles_in(int width) { return (width + tile_width - 1) / tile_width; }

/// Whether a row's summaries are too many for the storage.
LLMKIT_HOST_DEVICE constexpr bool needs_global_summaries(int width) { return tiles_in(width) > resident_tiles; }

struct tile_span {
  int begin = 0;
  int end = 0;
};

/// Calls `visit(span)` for runs of `tiles` that are short enough for the storage.
template <class Visit>
LLMKIT_DETAIL_INLINE void split_for_storage(tile_span tiles, Visit visit) {
  LLMKIT_DETAIL_NO_UNROLL
  for (int begin = tiles.begin; begin < tiles.end; begin += resident_tiles) {
    visit(tile_span{begin, smaller(begin + resident_tiles, tiles.end)});
  }
}

/// One value of each kind for each tile of a row.
struct tile_summaries {
  float* maxima = nullptr;
  float* sums = nullptr;  ///< Of `exp(score - maximum)`.
};

/// What a pass over the row leaves for each tile besides its maximum.
enum class summary : std::uint8_t { maxima, sums, entropy, spread };

struct byte_span {
  std::byte* data = nullptr;
  std::uint32_t size = 0;
};

/// Where the overlay goes. `in_shared` is the team's own; `in_global` is the row's, and only for a team that has the
/// row to itself.
struct overlay_memory {
  byte_span in_shared;
  byte_span in_global;
};

struct group_maxima {
  alignas(16) float scores[2 * shortlist_capacity];
  key keys[2 * shortlist_capacity];
};

/// The ids that a shortlist starts with, and the logarithm of each one's variable in the draw.
struct listed_noise {
  int ids[shortlist_capacity];
  float logs[shortlist_capacity];
};

struct row_storage {
  step steps[max_stages];
  row_noise noise;
  int given_id;  ///< For an operation that looks at one entry.
  overlay_memory memory;
  overlay changes;
  std::uint32_t kept_groups[max_group_stages][max_groups / 32];
  std::uint64_t broadcast[2];  ///< From one thread to all.

  // From here on, everything is lent out while the overlay is built.
  alignas(16) float maxima[resident_tiles];
  float sums[resident_tiles];

  std::uint16_t hot_tiles[resident_tiles];
  std::uint32_t hot_count;
  std::uint32_t candidate_count;  ///< Goes on past the capacity, so that an overflow shows.
  std::uint32_t finalist_count;
  union {
    key candidates[candidate_capacity];
    float tile_reach[resident_tiles];  ///< The draw is done with these before it lists a candidate.
  };
  key finalists[finalist_capacity];  ///< Few enough to rank by counting.

  // One algorithm at a time uses these.
  union {
    group_maxima groups;
    listed_noise listed;
    float tile_uniform[resident_tiles];
    /// Low and high halves. The spare bin takes what does not count.
    std::uint32_t histogram[2][histogram_bins + 1];
  };

  key shortlist[shortlist_capacity];
};

/// The members from `sums` to before `shortlist`. Between cuts they hold nothing but the tiles' sums.
LLMKIT_DETAIL_INLINE byte_span spare_bytes(row_storage& shared) {
  return {reinterpret_cast<std::byte*>(&shared) + offsetof(row_storage, sums),
          offsetof(row_storage, shortlist) - offsetof(row_storage, sums)};
}

}  // namespace llmkit::detail
