// `apply`'s part in the wide engine.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/wide/walk.hpp>

namespace llmkit::detail {

/// Rounds the clean scores of one row to `Out`. A live score stays finite, and so stays live.
template <class Out>
class rounding_to {
 public:
  /// Clamping the best scores would make them equal, so a row whose best does not fit is shifted to have it at 0.
  LLMKIT_DETAIL_INLINE explicit rounding_to(float best)
      : origin_(best > limit || best <= -rounds_to_limit ? best : 0) {}

  LLMKIT_DETAIL_INLINE Out operator()(float score) const {
    if constexpr (std::same_as<Out, float>) {
      return score;
    } else {
      const float within = score == removed ? removed : larger(-limit, smaller(difference(score, origin_), limit));
      if constexpr (std::same_as<Out, __half>) {
        return __float2half_rn(within);
      } else {
        return __float2bfloat16_rn(within);
      }
    }
  }

 private:
  static constexpr float limit = std::same_as<Out, __half> ? 65504.0f : 0x1.fep127f;
  /// Half a unit in the last place below it. A best score beyond that would tie with those that are clamped.
  static constexpr float rounds_to_limit = std::same_as<Out, __half> ? 65488.0f : 0x1.fdp127f;

  float origin_;
};

template <class Part, class Out>
LLMKIT_DETAIL_INLINE void write_part(const Part& left, rounding_to<Out> round, int width, Out* scores) {
  constexpr int run = Part::layout::run;
  struct alignas(smaller<std::size_t>(vector_bytes, run * sizeof(Out))) packet {
    Out scores[run];
  };
  const bool aligned = reinterpret_cast<std::uintptr_t>(scores) % alignof(packet) == 0;
  LLMKIT_DETAIL_UNROLL
  for (int i = 0; i < Part::size; i += run) {
    packet rounded;
    LLMKIT_DETAIL_UNROLL
    for (int j = 0; j < run; ++j) rounded.scores[j] = round(left.scores[i + j]);
    if (aligned && left.id(i) + run <= width) {
      *reinterpret_cast<packet*>(scores + left.id(i)) = rounded;
    } else {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < run; ++j) {
        if (left.id(i) + j < width) scores[left.id(i) + j] = rounded.scores[j];
      }
    }
  }
}

/// Writes the whole row, with the entries below `lowest` as removed. Tiles with none above it are not read again.
template <class Row>
LLMKIT_DETAIL_INLINE void write_tiles(const Row& row, key lowest, const any_scores<void>& out, int index) {
  using part = typename Row::part;
  LLMKIT_DETAIL_NO_UNROLL
  for (int tile = row.tile_group(); tile < row.tiles(); tile += row.tiles_at_once()) {
    part left;
    left.first_id = part::layout::first_id(tile, row.lane());
    if (lowest != ~key{0} && row.ceiling_key(tile) >= lowest) {
      left = row.mapped(row.base_scores(row.load(tile)), lowest).clean_scores();
    } else {
      LLMKIT_DETAIL_UNROLL
      for (float& score : left.scores) score = removed;
    }
    out.with_row(index,
                 [&]<class Out>(Out* scores) { write_part(left, rounding_to<Out>(row.best), row.width, scores); });
  }
}

/// Collective. Writes what a walk has left into row `index` of `out`.
template <class Row>
LLMKIT_DETAIL_INLINE void write_scores(Row& row, const walk_end& end, const any_scores<void>& out, int index) {
  const bool is_wide = end.listed == 0 && row.best != removed;
  row.team.sync();  // the output may be the input
  write_tiles(row, is_wide ? row.floor : ~key{0}, out, index);
  if (end.listed == 0) return;
  row.team.sync();
  if (!row.in_first_warp()) return;
  const auto list = list_left(row, end);
  out.with_row(index, [&]<class Out>(Out* scores) {
    const rounding_to<Out> round(list.best());
    for_each_index(list.team(), list.size(), [&](int i) { scores[list.id(i)] = round(list.score(i)); });
  });
}

struct apply_job {
  rng noise;
  any_scores<void> out;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }
  LLMKIT_DETAIL_INLINE static void prepare(row_storage& /*shared*/, int /*row*/) {}
  LLMKIT_DETAIL_INLINE static void pad(int /*row*/) {}

  /// The first thread learns the row's status.
  template <class Row>
  LLMKIT_DETAIL_INLINE row_status finish(Row& row, row_status status) const {
    const walk_end end = walk(row, walk_goal{.rules = row.steps.rules()});
    write_scores(row, end, out, row.steps.row());
    return is_dead(row, end) ? status | row.dead_status() : status;
  }
};

}  // namespace llmkit::detail
