// What a pass keeps of one tile.
#pragma once

#include <cmath>
#include <llmkit/engine/wide/storage.hpp>

namespace llmkit::detail {

/// Two more values for each tile. They lie with the sums, in shared or in global memory.
struct tile_moments {
  float* seconds = nullptr;  ///< The weighted depth, or the deviation. The sums then hold the mean depth.
  float* counts = nullptr;   ///< Global memory has room for them only if a stage reads moments.

  LLMKIT_DETAIL_INLINE tile_moments(row_storage& shared, float* sums, int tiles)
      : seconds(sums == shared.walk().sums ? shared.walk().moments.seconds : sums + tiles),
        counts(sums == shared.walk().sums ? shared.walk().moments.counts : seconds + tiles) {}
};

/// Its members are collective over each warp. `tile` is -1 for all lanes but the one that writes.
template <class Row>
class tile_summariser {
  using part = typename Row::part;
  using features = typename Row::features;

 public:
  LLMKIT_DETAIL_INLINE tile_summariser(const Row& row, tile_summaries into) : row_(row), into_(into) {}

  /// `own` is the best of this lane's base scores. Returns the tile's.
  LLMKIT_DETAIL_INLINE float write_maximum(int tile, float own) const {
    const float best = across_tile(own, [](float a, float b) { return max_of_numbers(a, b); });
    if (tile >= 0) into_.maxima[tile] = best;
    return best;
  }

  /// Most maps take -inf to -inf or NaN, which weigh nothing. Only the others must be told which entries are live.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool lead_maps_revive() const {
    float score[] = {removed};
    auto live = part_subset<1>::all();
    row_.steps.map_in_order(first_of(row_.lead_maps), score, live);
    return score[0] > removed;
  }

  /// Writes what `row.fresh` asks for beyond the maximum, which is `best`.
  LLMKIT_DETAIL_INLINE void write_sums(int tile, part scores, float best, bool maps_revive) const {
    auto live = maps_revive ? scores.from(lowest_live_key) : part::subset::all();
    row_.steps.map_in_order(row_.lead_maps, scores.scores, live);
    const typename Row::mapped_part mapped{scores, live};
    best = row_.mapped(best);
    if constexpr (features::may_read_moments) {
      if (row_.fresh != summary::sums)
        return write_moments(tile, row_.lead_maps == 0 ? scores : mapped.clean_scores(), best);
    }
    const float sum = sum_across(mapped.weights(best).sum());
    if (tile >= 0) into_.sums[tile] = sum;
  }

 private:
  struct two_sums {
    float first = 0;
    float second = 0;
  };

  LLMKIT_DETAIL_INLINE void write_moments(int tile, const part& scores, float best) const {
    const bool has_count = row_.fresh != summary::entropy;
    const float count = has_count ? sum_of([&](int i) { return scores.scores[i] > removed ? 1.0f : 0.0f; }) : 0;
    two_sums sums;
    if (features::may_read_entropy && (!features::may_read_spread || holds_entropy(row_.fresh))) {
      sums = weigh(scores, best);
    } else {
      sums = spread(scores, best, count);
    }
    if (tile < 0) return;
    const tile_moments moments(row_.shared(), into_.sums, row_.tiles());
    into_.sums[tile] = sums.first;
    moments.seconds[tile] = sums.second;
    if (has_count) moments.counts[tile] = count;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE two_sums weigh(const part& scores, float best) const {
    const auto weight = [&](int i) { return relative_weight(scores.scores[i], best); };
    return {sum_of(weight), sum_of([&](int i) { return product(weight(i), bounded_depth(scores.scores[i], best)); })};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE two_sums spread(const part& scores, float best, float count) const {
    const auto if_live = [&](int i, float value) { return zero_unless(scores.scores[i] > removed, value); };
    const auto depth = [&](int i) { return shrunk_depth(scores.scores[i], best); };
    const float share = rough_quotient(1, count);
    const float mean = product(sum_of([&](int i) { return if_live(i, depth(i)); }), share);
    const unit_scale scale(mean);  // no depth is more than 128 times the mean
    const float squares = sum_of([&](int i) {
      const float apart = multiply_add(depth(i), scale.factor(), -product(mean, scale.factor()));
      return if_live(i, product(apart, apart));
    });
    return {mean, sqrtf(product(squares, share)) * scale.inverse()};
  }

  template <class Term>
  [[nodiscard]] LLMKIT_DETAIL_INLINE float sum_of(Term term) const {
    return sum_across(part::reduce(term, [](float a, float b) { return a + b; }));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float sum_across(float own) const {
    return across_tile(own, [](float a, float b) { return a + b; });
  }

  template <class Combine>
  LLMKIT_DETAIL_INLINE float across_tile(float own, Combine combine) const {
    return row_.team.template reduce_lanes<Row::team_type::tile_lanes>(own, combine);
  }

  const Row& row_;
  tile_summaries into_;
};

}  // namespace llmkit::detail
