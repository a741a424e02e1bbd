// The memory in which a team works on one row: shared memory on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/common/count_search.hpp>
#include <llmkit/engine/common/held_row.hpp>
#include <llmkit/engine/wide/overlay/overlay.hpp>
#include <llmkit/engine/wide/overlay/pool.hpp>
#include <llmkit/engine/wide/overlay/sparse_id_set.hpp>

namespace llmkit::detail {

/// The summaries of this many tiles fit the storage. Wider rows keep theirs in scratch, and go a span at a time.
inline constexpr int resident_tiles = 2048;

inline constexpr int candidate_capacity = 1024;
inline constexpr int finalist_capacity = 256;
inline constexpr int shortlist_capacity = 128;

/// A count up to this makes a long list, which also has room for the rest of the last entry's bin.
inline constexpr int max_long_count = 2048;
inline constexpr int long_list_capacity = max_long_count + 256;

/// While few tiles hold any of a row's first `count` entries, the tiles' maxima bound those closely.
LLMKIT_HOST_DEVICE constexpr bool bounds_by_tiles(int count, int tiles) { return count <= tiles * 3 / 5; }

/// Whether a row's summaries are too many for the storage.
LLMKIT_HOST_DEVICE constexpr bool needs_global_summaries(int width) { return tiles_in(width) > resident_tiles; }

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
enum class summary : std::uint8_t { maxima, sums, entropy, entropy_and_count, spread };

LLMKIT_DETAIL_INLINE bool holds_entropy(summary kind) {
  return kind == summary::entropy || kind == summary::entropy_and_count;
}

/// Where the overlay goes. `in_shared` is the team's own; `in_global` is the row's, and only for a team that has the
/// row to itself.
struct overlay_memory {
  byte_span in_shared;
  byte_span in_global;
  overlay_pool pool = {};  ///< Where a row that has nothing `in_global` gets it.
};

struct group_maxima {
  alignas(16) float scores[2 * shortlist_capacity];
  key keys[2 * shortlist_capacity];
};

/// Making a shortlist, or finding the edge of a cut.
struct search_phase {
  key candidates[candidate_capacity];
  key finalists[finalist_capacity];  ///< Few enough to rank by comparing all pairs.
  union {
    group_maxima groups;
    mass_histogram histogram;
    std::uint64_t finalist_weights[shortlist_capacity];
  };
};

/// Taking a few entries through the maps that only lower scores.
struct lazy_phase {
  key candidates[candidate_capacity];  ///< Never named: it keeps `ids` clear of those of `search_phase`.
  sparse_id_set<resident_tiles> ids;
};

struct finalist_list {
  key keys[finalist_capacity];
  std::uint64_t weights[shortlist_capacity];
};

struct binned_phase {
  cluster_histogram counts;
  row_bins bins;
};

/// What a block of a cluster tells the others of its part of the row. It starts as zero.
struct alignas(16) part_summary {
  std::uint32_t best;     ///< The ordinal of the best base score.
  std::uint32_t reached;  ///< The ordinal of a score with noise that the draw's winner reaches.
  std::uint32_t listed;
  std::uint32_t saw_nan;
};

/// Making a long list, or finding the edge of a cut on it.
union list_search_phase {
  binned_phase binned;
  mass_histogram weights;
  finalist_list finalists;
};

/// Drawing from a wide row.
struct draw_phase {
  union {
    float tile_reach[resident_tiles];
    key contenders[candidate_capacity];  ///< Listed once the tiles have been chosen.
  };
  float tile_uniform[resident_tiles];
};

/// From a pass that leaves moments until a stage has read them.
struct moments_phase {
  float counts[resident_tiles];
  float seconds[resident_tiles];
};

/// Putting a shortlist into another order.
struct reorder_phase {
  key keys[shortlist_capacity];
  std::uint64_t weights[shortlist_capacity];
};

/// Ranking a list of tokens.
struct rank_phase {
  static constexpr int counter_capacity = 2 * max_top;

  key sorted[max_top];
  union {
    key listed[max_top];
    std::uint32_t counters[counter_capacity];
  };
};

/// Listing a token's experts.
struct route_phase {
  float weights[max_top];
  bool is_used[max_top];
};

/// What a walk uses for one cut and the next.
struct walk_memory {
  union {
    float sums[resident_tiles];
    std::uint32_t bitmap[resident_tiles];  ///< Of the entries that `select` lists, after the last cut.
    route_phase route;
    list_search_phase list_search;
    std::byte lazy_tallies[2 * candidate_capacity * sizeof(std::uint32_t)];
  };
  union {
    std::uint16_t hot_tiles[resident_tiles];
    std::byte more_lazy_tallies[candidate_capacity * sizeof(std::uint32_t)];
  };
  union {
    search_phase search;
    lazy_phase lazy;
    key long_list[long_list_capacity];
    draw_phase draw;
    moments_phase moments;
    reorder_phase reorder;
    rank_phase ranks;
    float group_scores[max_groups];
    std::byte compaction[sizeof(search_phase)];
  };
};

static_assert(offsetof(lazy_phase, candidates) == offsetof(search_phase, candidates));

struct shortlist_memory {
  key keys[shortlist_capacity];
  int first_ids[shortlist_capacity];    ///< As the list was made, before any map moved them.
  float log_noise[shortlist_capacity];  ///< The logarithm of each first id's variable in the draw.
};

/// What the first pass and all after it use.
struct pass_memory {
  alignas(16) float maxima[resident_tiles];
  shortlist_memory shortlist;
  union {
    walk_memory walk;
    std::byte count_search[sizeof(walk_memory)];
    std::byte later_overlay[sizeof(walk_memory)];  ///< For building one while the maxima are in use.
  };
};

/// The members of a union never hold values at the same time, and a sync lies between their uses.
struct row_storage {
  step steps[max_stages];
  row_noise noise;
  int given_id;  ///< For an operation that looks at one entry.
  overlay_memory memory;
  overlay_lease lease;
  overlay changes;
  bool has_raw_maxima;  ///< Whether the tile maxima are still those of the input, and `raw_log_total` is set.
  float raw_log_total;
  std::uint32_t kept_groups[max_group_stages][max_groups / 32];
  key edge;  ///< From the thread that finds a cut's edge to all.
  part_summary part;
  part_summary whole;      ///< The largest of all blocks' values, but for `reached`.
  std::uint32_t arrivals;  ///< From the thread that takes the row's ticket to all.
  std::uint32_t hot_count;
  std::uint32_t candidate_count;  ///< Goes on past the capacity, so that an overflow shows.
  std::uint32_t finalist_count;
  union {
    pass_memory pass;
    std::byte first_overlay[sizeof(pass_memory)];  ///< For building one before the first pass.
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE shortlist_memory& list() { return pass.shortlist; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE walk_memory& walk() { return pass.walk; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE search_phase& search() { return pass.walk.search; }
};

}  // namespace llmkit::detail
