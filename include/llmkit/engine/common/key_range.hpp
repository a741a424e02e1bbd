// Ranges of keys.
#pragma once

#include <llmkit/core/keys.hpp>
#include <llmkit/core/noise.hpp>

namespace llmkit::detail {

/// No clean entry reaches this key: it is `make_key(INFINITY, last_id)`.
inline constexpr key end_of_keys = key{0xff800000} << 32;

/// The least key from `bound` up that float comparisons can stand in for: its score is not -0, nor a subnormal that
/// is flushed to zero, and its id is not negative.
LLMKIT_DETAIL_INLINE key to_real_score(key bound) {
  const float score = score_of(bound);
  const key same = make_key(score, last_id);
  if (same > bound) return same;
  if (bound - same <= static_cast<key>(last_id)) return bound;
  return make_key(next_above(score), last_id);
}

/// The keys from `low` up to, and without, `end`.
struct key_range {
  key low = 0;
  key end = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool contains(key entry) const { return entry - low < end - low; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range within(key_range other) const {
    return {larger(low, other.low), smaller(end, other.end)};
  }

  /// The least range around it that parts tied scores only between tiles.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key_range widened_to_tiles() const {
    return {low / tile_width * tile_width, (end + tile_width - 1) / tile_width * tile_width};
  }
};

/// Stands in for a key that parts tied scores only between tiles.
class tile_threshold {
 public:
  LLMKIT_DETAIL_INLINE explicit tile_threshold(key bound)
      : last_tied_(id_of(to_real_score(bound))), tied_(score_of(to_real_score(bound))), above_(next_above(tied_)) {}

  /// For the lowest key with this score.
  LLMKIT_DETAIL_INLINE explicit tile_threshold(float score) : last_tied_(last_id), tied_(score), above_(score) {}

  /// The score that just those entries of this id's tile reach, which reach the key.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float at(int id) const { return id <= last_tied_ ? tied_ : above_; }

 private:
  int last_tied_;
  float tied_;
  float above_;
};

}  // namespace llmkit::detail
