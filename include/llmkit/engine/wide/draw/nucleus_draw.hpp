// A draw after a last mass cut, such as top-p, that never finds the row's exact total.
//
// A GPU computes the exponentials for that total while it waits for memory. On a CPU they take ten times as long as the
// read. So it draws first, and bounds the mass before and after the winner, which nearly always settles its fate.
#pragma once

#include <llmkit/engine/wide/draw/draw.hpp>

namespace llmkit::detail {

/// Whether the chain's only rule is a mass cut, and all after it keeps the order.
template <class Row>
LLMKIT_DETAIL_INLINE bool suits_nucleus_draw(const Row& row) {
  const step_set rules = row.steps.rules();
  if (rules == 0 || rules != first_of(rules) || row.steps.reordering() >= rules) return false;
  const step& rule = row.steps.first_step(rules);
  return !rule.is(step::reads_stats) && rule.request.kind == cut_kind::mass && row.steps.stateful(row.team) == 0 &&
         !row.steps.is_invalid(row.team);
}

/// For a team of one thread, and a row with tile maxima whose base maps are none, or a plain overlay.
template <class Row>
class nucleus_draw {
  using part = typename Row::part;

 public:
  LLMKIT_DETAIL_INLINE explicit nucleus_draw(const Row& row)
      : row_(row), cut_(row.steps.first_step(row.steps.rules()).request) {}

  /// The token; or -1 if the row is dead, or the bounds leave the fate of a winner open.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int run() const {
    Row field = with_all_maps(row_);
    if (field.best == removed) return -1;
    for (;;) {
      const int id = gumbel_max<Row>(field, row_.shared().noise).run();
      if (id == last_id) return -1;
      const key winner = make_key(row_.base_score(id), id);
      if (const verdict fate = judge(winner); fate != verdict::goes) return fate == verdict::stays ? id : -1;
      field.floor = winner + 1;
    }
  }

 private:
  /// Covers the cut's slack, and how far the exact path's sums may round.
  static constexpr float margin = 1e-3f;

  /// Sums of `weight_at_most`.
  struct two_sides {
    double before = 0;
    double after = 0;
  };

  /// The tiles that hold entries before the winner mostly show that it stays. Only the rest can show that it goes.
  [[nodiscard]] LLMKIT_DETAIL_INLINE verdict judge(key winner) const {
    const key edge = cut_.crossing_entry == crossing::drop ? winner : winner + 1;
    two_sides seen;
    weigh_tiles(edge, true, seen);
    if (surely_stays({seen.before, seen.after + weight_of_other_maxima(edge)})) return verdict::stays;
    weigh_tiles(edge, false, seen);
    if (surely_stays(seen)) return verdict::stays;
    const float share = cut_.value + margin;
    const bool is_beyond = (1 - share) * seen.before > share * seen.after * weight_excess;
    return is_beyond && cut_.count == 1 && score_of(winner) < row_.best_base ? verdict::goes : verdict::too_close;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool surely_stays(two_sides sides) const {
    const float share = cut_.value - margin;
    return (1 - share) * sides.before * weight_excess < share * sides.after;
  }

  /// Adds the tiles that may hold a key from `edge` up if `hot`, or else the others.
  LLMKIT_DETAIL_INLINE void weigh_tiles(key edge, bool hot, two_sides& sums) const {
    with_widest_vectors([&] {
      for (int tile = 0; tile < row_.tiles(); ++tile) {
        if (row_.is_hot(tile, edge) != hot) continue;
        part scores = row_.plain_scores(row_.load(tile));
        if (!hot) {
          sums.after += weigh(scores, lowest_live_key);
          continue;
        }
        part front = scores;
        const float before = weigh(front, edge);
        sums.before += before;
        sums.after += weigh(scores, lowest_live_key) - before;
      }
    });
  }

  /// A tile weighs at least as much as its maximum.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float weight_of_other_maxima(key edge) const {
    float sum = 0;
    with_widest_vectors([&] {
      for (int first = 0; first < row_.tiles(); first += tile_width) {
        auto maxima = row_.maxima_from(first);
        for (float& maximum : maxima.scores) maximum = maximum < score_of(edge) ? maximum : removed;
        sum += weigh(maxima, lowest_live_key);
      }
    });
    return sum;
  }

  /// The entries from `lowest` up. It overwrites the scores.
  template <class Part>
  [[nodiscard]] LLMKIT_DETAIL_INLINE float weigh(Part& base, key lowest) const {
    auto in = base.from(lowest);
    row_.steps.map_in_order(row_.lead_maps, base.scores, in);
    in.for_all(
        [&](int i, bool is_in) { base.scores[i] = zero_unless(is_in, weight_at_most(base.scores[i], row_.best)); });
    return base.sum();
  }

  const Row& row_;
  cut_request cut_;
};

}  // namespace llmkit::detail
