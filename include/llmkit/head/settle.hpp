// Decides whether the bounds in a row can still change what a chain draws, and lists those that could.
//
// The row mixes exact logits and upper bounds. If every map before the first cut is monotone, it still does after them.
// It is itself one of the rows that the bounds allow, so once all of those give one token, so does it.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/wide/draw/draw.hpp>
#include <llmkit/head/rows.hpp>

namespace llmkit::detail {

/// The entries to rescore first for a cut. On real heads a count needs three times as many as it keeps, at the median.
LLMKIT_DETAIL_INLINE int candidates_for(const cut_request& request) {
  return 5 * smaller(request.count, max_width) + (request.kind == cut_kind::mass ? 768 : 128);
}

template <class Maps>
struct monotone_among;

template <class... Maps>
struct monotone_among<type_set<Maps...>> {
  using type = union_of<set_if<is_monotone<Maps>, Maps>...>;
};

/// Collective over each warp. Whether an upper bound stays one through the row's base maps.
template <class Row>
LLMKIT_DETAIL_INLINE bool keeps_bounds(const Row& row) {
  using monotone = typename monotone_among<typename Row::features::all>::type;
  const step_set reordering = row.base_maps & row.steps.reordering() & ~row.steps.masks();
  const auto is_unknown = [&](int i) {
    return (reordering >> i & 1) != 0 && !row.steps.template holds<monotone>(1u << i);
  };
  return reordering == 0 || row.team.bits_where(is_unknown) == 0;
}

/// Collective over each warp. How far a bound lies above its logit at most, as a rule. It decides only the time.
template <class Row>
LLMKIT_DETAIL_INLINE float likely_excess(const Row& row, const head_rows& rows) {
  constexpr int samples = 32;
  const auto warp = row.team.warp();
  std::uint32_t step = 0;
  for_each_index(warp, samples, [&](int i) { step = larger(step, ordinal_of(rows.steps[i * row.width / samples])); });
  return 1.2f * rows.terms[row.steps.row()].half_width(score_at_ordinal(warp.max_word(step)));
}

/// Keys in a draw that differ by less than this may swap when they are measured from another best score.
LLMKIT_DETAIL_INLINE float key_tolerance(float reach) { return draw_margin + 0x1p-20f * fabsf(reach); }

/// Appends some entries of a part to a list. `listed` goes on past its capacity.
template <class Row>
LLMKIT_DETAIL_INLINE void append_ids(const Row& row, const head_rows& rows, std::uint32_t& listed,
                                     const typename Row::part& base, const typename Row::part::subset& chosen) {
  const std::uint32_t count = chosen.size();
  if (count == 0) return;
  std::uint32_t at = row.team.fetch_add(listed, count);
  if (at + count > static_cast<std::uint32_t>(rows.capacity)) return;
  chosen.for_each([&](int i) { rows.list(row.steps.row())[at++] = base.id(i); });
}

/// What a row needs. If that is nothing, it either has its `token`, or the chain can run on it as it stands.
struct settlement {
  row_need need = row_need::all_logits;
  int token = -1;
  std::uint32_t listed = 0;
  key floor = 0;
};

/// What the call wants, and where it stands.
struct settle_goal {
  bool only_token = false;  ///< Whether no output depends on the total of what the chain leaves.
  bool is_first = false;    ///< Whether no logit is exact yet. Such a row is never settled.
  bool is_last = false;     ///< Whether the next round must draw, so that what is listed now must be enough.
};

template <class Row>
class settler {
  using part = typename Row::part;

 public:
  LLMKIT_DETAIL_INLINE settler(const Row& row, const head_rows& rows, const row_progress& known, settle_goal goal)
      : row_(row), rows_(rows), known_(known), goal_(goal), rules_(row.steps.rules()) {}

  /// Collective.
  LLMKIT_DETAIL_INLINE settlement run() {
    if (!row_.is_refused && !keeps_bounds(row_)) return {};
    if (row_.best == removed) {
      if (row_.may_give_way && !row_.is_refused) return {};
      return {goal_.is_first ? row_need::listed_logits : row_need::nothing};
    }
    if (known_.floor == lowest_live_key && !row_.may_give_way) return settled();
    if (!find_first_cut()) return {};
    if (!goal_.is_first) {
      for_each_exact([&](key entry) { best_exact_ = larger(best_exact_, entry); });
      best_exact_ = row_.team.max(best_exact_);
      const bool may_die = with_all_maps(with_best(score_of(best_exact_))).best == removed;
      if (may_die && (row_.may_give_way || only_draws())) return {};
    }

    const settlement found = rules_ == 0 ? without_cut() : (request_.kind == cut_kind::mass ? by_mass() : by_prefix());
    return found.need == row_need::listed_logits ? list_from(found.floor) : found;
  }

 private:
  LLMKIT_DETAIL_INLINE static settlement wants(key floor) { return {.need = row_need::listed_logits, .floor = floor}; }
  LLMKIT_DETAIL_INLINE static settlement settled(int token = -1) { return {row_need::nothing, token}; }

  /// Whether what the cut keeps cannot be known, but only the winner among it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool only_draws() const { return rules_ == 0 || request_.kind == cut_kind::mass; }

  /// Passes over counts that keep the whole row. Returns false if bounds cannot serve the chain.
  LLMKIT_DETAIL_INLINE bool find_first_cut() {
    for (; rules_ != 0; rules_ &= rules_ - 1) {
      const step& own = row_.steps.first_step(rules_);
      request_ = own.request;
      if (own.is(step::reads_stats) || request_.kind == cut_kind::all) return false;
      if (request_.count < row_.width) break;
      if (own.is(step::updates_state) || take_maps_before(row_, rules_ & (rules_ - 1))) return false;
    }
    if (rules_ != 0 && request_.count > head_rows::most_listed / 2) return false;
    // A later step of these kinds may empty the row, or needs all that a mass cut keeps.
    const step_set later = (row_.steps.maps() | row_.steps.rules()) & ~before_first(rules_);
    constexpr auto unforeseen = static_cast<step::role>(step::reorders | step::reads_stats | step::updates_state);
    if ((only_draws() || row_.may_give_way) && row_.steps.with_role(row_.team, later, unforeseen) != 0) return false;
    return !only_draws() || goal_.only_token;
  }

  /// A count or a threshold. All that it keeps must be exact.
  LLMKIT_DETAIL_INLINE settlement by_prefix() {
    const bool is_threshold = Row::features::may_cut_threshold && request_.is_threshold();
    key needed = 0;
    if (goal_.is_first) {
      const bool counts = !is_threshold || request_.count > 1;
      needed = counts ? edge_of_candidates() : make_key(likely_best(), last_id);
    } else {
      needed = request_.count == 1 ? best_exact_ : reached_by_exact(request_.count);
    }
    if (is_threshold) {
      const Row least = with_best(goal_.is_first ? likely_best() : score_of(best_exact_));
      if (request_.admits(least.best, least.best)) needed = smaller(needed, lowest_admitted(least, request_));
    }
    return larger(needed, lowest_live_key) >= known_.floor ? settled() : wants(needed);
  }

  /// The winner must be exact, and so must the best entry, from which the draw's keys are measured.
  LLMKIT_DETAIL_INLINE settlement without_cut() {
    const row_noise& noise = row_.shared().noise;
    const auto reach_of = [&](key entry) {
      return gumbel_key(noise, row_.mapped(score_of(entry)) - row_.best, id_of(entry));
    };
    const int winner = winner_of(row_);
    if (winner == last_id) return {};
    if (goal_.is_first) {
      const float least_best = likely_best();
      reach_ = score_of(reach_of(key_of(winner))) - (row_.best - row_.mapped(least_best));
      return wants(make_key(least_best, last_id));
    }
    if (best_exact_ >= known_.floor && is_exact(winner)) return settled(winner);
    key reached = 0;
    for_each_exact([&](key entry) { reached = larger(reached, reach_of(entry)); });
    reach_ = score_of(row_.team.max(reached));
    reach_ -= key_tolerance(reach_);
    return wants(best_exact_);
  }

  /// The exact entries bound the row's mass from below, and the whole row bounds it from above. That leaves the fate of
  /// few entries open, so this draws first, as the engine does, and then looks at the winner alone.
  LLMKIT_DETAIL_INLINE settlement by_mass() {
    if (goal_.is_first) return wants(edge_of_candidates());
    const int token = best_exact_ >= known_.floor ? draw_within_mass() : -1;
    if (token >= 0) return settled(token);
    return goal_.is_last ? settlement{} : wants(edge_of_first(row_, rows_.capacity - static_cast<int>(known_.listed)));
  }

  /// Returns -1 if the bounds leave it open.
  LLMKIT_DETAIL_INLINE int draw_within_mass() {
    const mass at_most = row_.total_mass();
    const mass at_least = exact_mass_from(lowest_live_key);
    const mass high_target = crossing_mass(request_, at_most + 2 * rounding_allowance(at_most));
    const mass low_target = crossing_mass(request_, at_least - 2 * rounding_allowance(at_least));
    const key surely_stays = edge_of_count(request_.count);
    Row field = with_all_maps(row_);
    if (surely_stays < known_.floor || !raise_to_later_cuts(field.floor)) return -1;

    LLMKIT_DETAIL_NO_UNROLL
    for (;;) {
      const int winner = winner_of(field);
      if (winner == last_id) return -1;
      const key entry = key_of(winner);
      if (entry >= surely_stays) return winner;
      const key from = request_.crossing_entry == crossing::drop ? entry : entry + 1;
      const mass least_before = exact_mass_from(from);
      if (least_before < high_target + 2 * rounding_allowance(least_before)) {
        if (!is_exact(winner)) return -1;
        const mass most_before = from >= known_.floor ? least_before : row_.mass_of_entries(from);
        return most_before + 2 * rounding_allowance(most_before) < low_target ? winner : -1;
      }
      field.floor = entry + 1;
    }
  }

  /// Counts and thresholds keep the same prefix, whatever the mass cut before them has kept. Returns false if the
  /// bounds leave one open, or for another mass cut.
  LLMKIT_DETAIL_INLINE bool raise_to_later_cuts(key& floor) const {
    Row later = row_;
    LLMKIT_DETAIL_NO_UNROLL
    for (step_set rules = rules_ & (rules_ - 1); rules != 0; rules &= rules - 1) {
      take_maps_before(later, rules);
      const cut_request request = row_.steps.first_step(rules).request;
      if (request.count >= row_.width) continue;
      key edge = edge_of_count(request.count);
      if (request.kind == cut_kind::mass || edge < known_.floor) return false;
      if (Row::features::may_cut_threshold && request.is_threshold() && request.admits(later.best, later.best))
        edge = smaller(edge, lowest_admitted(later, request));
      floor = larger(floor, edge);
    }
    return true;
  }

  /// Lists the entries from `floor` up, and those whose score with its noise reaches `reach_`, unless they are exact.
  LLMKIT_DETAIL_INLINE settlement list_from(key floor) const {
    floor = larger(smaller(floor, known_.floor), lowest_live_key);
    row_storage& s = row_.shared();
    const auto most_noise = [&](int tile) {
      return reach_ < INFINITY ? gumbel_at_most(s.noise.least_in(tile).uniform) : 0;
    };
    const auto may_reach = [&](float base, float noise) { return row_.mapped(base) - row_.best + noise >= reach_; };
    const auto is_wanted = [&](int tile) {
      return row_.is_hot(tile, floor) ||
             (reach_ < INFINITY && may_reach(row_.summaries.maxima[tile], most_noise(tile)));
    };
    row_.team.sync();
    if (row_.team.thread_rank() == 0) s.candidate_count = known_.listed;
    row_.for_each_span([&](tile_span span) {
      row_.visit_hot(span, is_wanted, [&](const part& base) {
        auto chosen = part(base).from(floor);
        if (reach_ < INFINITY) {
          const auto mapped = row_.mapped(base, lowest_live_key);
          const float needed = reach_ - most_noise(tile_of(base.first_id));
          auto contenders = mapped.in;
          contenders.keep_where([&](int i) { return difference(clean(mapped.values.scores[i]), row_.best) >= needed; });
          contenders.for_each([&](int i) {
            const float below_best = clean(mapped.values.at(i)) - row_.best;
            if (score_of(gumbel_key(s.noise, below_best, base.id(i))) >= reach_) chosen.set(i, true);
          });
        }
        if (known_.listed > 0) remove_exact(base, chosen);
        append_ids(row_, rows_, s.candidate_count, base, chosen);
      });
    });
    const std::uint32_t listed = s.candidate_count;
    if (listed > static_cast<std::uint32_t>(rows_.capacity)) return {};
    return {row_need::listed_logits, -1, listed, floor};
  }

  LLMKIT_DETAIL_INLINE void remove_exact(const part& base, typename part::subset& chosen) const {
    const auto all = chosen;
    all.for_each([&](int i) { chosen.set(i, !is_exact(base.id(i))); });
  }

  /// A base score that the row's true best reaches as a rule.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float likely_best() const {
    return max_of_numbers(row_.best_base - likely_excess(row_, rows_), -FLT_MAX);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE Row with_best(float base) const {
    Row other = row_;
    other.best_base = base;
    other.best = row_.mapped(base);
    return other;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key key_of(int id) const { return make_key(row_.base_score(id), id); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_exact(int id) const { return rows_.is_exact(row_.steps.row(), id); }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_exact(Visit visit) const {
    const int* ids = rows_.list(row_.steps.row());
    for_each_index(row_.team, static_cast<int>(known_.listed), [&](int i) { visit(key_of(ids[i])); });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE mass exact_mass_from(key lowest) const {
    mass own = 0;
    for_each_exact([&](key entry) { own += entry >= lowest ? mass_of(row_.mapped(score_of(entry)), row_.best) : 0; });
    return row_.team.sum(own);
  }

  /// A key that `count` exact entries reach, or one below all. The first try is the usual case; the others bisect.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key reached_by_exact(int count) const {
    key reached = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int bit = 64; bit >= 40; --bit) {
      const key tried = bit == 64 ? known_.floor : reached | key{1} << bit;
      int own = 0;
      for_each_exact([&](key entry) { own += entry >= tried ? 1 : 0; });
      if (row_.team.total(own) >= count) reached = tried;
      if (reached == known_.floor) break;
    }
    return reached;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key edge_of_candidates() const {
    return edge_of_first(row_, smaller(candidates_for(request_), rows_.capacity));
  }

  /// For a row whose best entry is exact.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key edge_of_count(int count) const {
    return count == 1 ? best_exact_ : edge_of_first(row_, count);
  }

  /// The key of the last of the row's first `count` entries, or the lowest if it has fewer.
  LLMKIT_DETAIL_OUTLINE static key edge_of_first(Row row, int count) {
    if (count <= 0 || count >= row.width) return lowest_live_key;
    row.team.sync();
    const key last = prefix_search(row, {.target = static_cast<std::uint64_t>(count)}).find().last;
    row.team.sync();
    return larger(last, lowest_live_key);
  }

  LLMKIT_DETAIL_OUTLINE static int winner_of(Row field) {
    field.team.sync();
    return gumbel_max<Row>(field, field.shared().noise).run();
  }

  Row row_;
  const head_rows& rows_;
  row_progress known_;
  settle_goal goal_;
  step_set rules_;  ///< From the first that cuts.
  cut_request request_;
  key best_exact_ = make_key(removed, last_id);
  float reach_ = INFINITY;
};

}  // namespace llmkit::detail
