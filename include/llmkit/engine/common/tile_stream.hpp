// Reads a span of tiles from end to end.
#pragma once

#include <llmkit/engine/common/spans.hpp>
#include <llmkit/engine/common/tile_load.hpp>

namespace llmkit::detail {

/// How many tiles a CPU prefetches ahead.
inline constexpr int cpu_turns_ahead = 16;

/// Hands each thread its parts of a span of tiles in turn. It starts to load when it is made, and prefetches
/// `turns_ahead` of its loads.
template <class Team, class T>
class tile_stream {
  using loaded = loaded_by<Team, T>;

 public:
  LLMKIT_DETAIL_INLINE tile_stream(const Team& team, const T* row, int width, tile_span span, int turns_ahead)
      : row_(row),
        turns_ahead_(turns_ahead),
        width_(smaller(width, span.end * tile_width)),
        last_(span.end - 1),
        lane_(team.thread_rank() % Team::tile_lanes),
        tile_(span.begin + team.thread_rank() / Team::tile_lanes),
        stop_(opaque(span.end + team.thread_rank() % Team::warp_size / Team::tile_lanes)) {
    if (done()) return;
    load();
    prefetch(1);
  }

  /// All lanes of a warp agree on it: lanes with no tile left get the last one again, so that shuffles stay converged.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool done() const { return tile_ >= stop_; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_repeat() const { return tile_ > last_; }

  /// The current tile, for one of its lanes; -1 for the others.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int tile_if_first_lane() const {
    return lane_ == 0 && tile_ <= last_ ? tile_ : -1;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE const loaded& current() const { return loaded_; }

  LLMKIT_DETAIL_INLINE void set_pace(int turns_ahead) { turns_ahead_ = turns_ahead; }

  /// Makes the current load again, from the cache. Its registers are free for the work before this call.
  LLMKIT_DETAIL_INLINE void reload() {
    loaded_ = {};
    if (!done()) load();
  }

  LLMKIT_DETAIL_INLINE void advance() {
    tile_ = opaque(tile_ + stride());
    if (!done()) load();
    prefetch(turns_ahead_);
  }

 private:
  LLMKIT_DETAIL_INLINE static int stride() { return Team::size() / Team::tile_lanes; }

  LLMKIT_DETAIL_INLINE void load() { loaded_.template load<true>(row_, width_, smaller(tile_, last_), lane_); }

  LLMKIT_DETAIL_INLINE void prefetch(int turns) const {
    loaded::prefetch_tile(row_, width_, tile_ + turns * stride(), lane_);
  }

  const T* row_;
  int turns_ahead_;
  int width_;
  int last_;
  int lane_;
  int tile_;
  int stop_;
  loaded loaded_{};  // left undefined, its registers would count as live from the start of the kernel
};

}  // namespace llmkit::detail
