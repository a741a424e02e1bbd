// A row that a count has cut to more entries than a shortlist holds. They are listed in any order, and a block finishes
// the chain on them. It keeps just the entries that the same cuts keep of the wide row.
#pragma once

#include <cstdint>
#include <llmkit/engine/wide/candidates.hpp>
#include <llmkit/engine/wide/draw/gumbel_max.hpp>
#include <llmkit/team/cluster.hpp>

namespace llmkit::detail {

/// Collective over each warp. The count with which the chain opens, if a shortlist can hold that and finish the chain;
/// or else 0.
template <class Row>
LLMKIT_DETAIL_INLINE int small_count_of(const Row& row) {
  const step_set rules = row.steps.rules();
  if (rules == 0) return 0;
  const cut_request request = row.steps.first_step(rules).request;
  const bool is_small = request.kind == cut_kind::first && request.count <= smaller(shortlist_capacity, row.width - 1);
  return is_small && !row.steps.needs_row(row.team, row.steps.maps() & ~row.base_maps) ? request.count : 0;
}

/// Collective over each warp. Whether the chain opens with a larger count, and then only has maps that keep the order
/// and cuts that need no statistics.
template <class Row>
LLMKIT_DETAIL_INLINE bool suits_long_list(const Row& row) {
  const step_set rules = row.steps.rules();
  if (rules == 0) return false;
  const cut_request request = row.steps.first_step(rules).request;
  if (request.kind != cut_kind::first || request.count <= shortlist_capacity) return false;
  if (request.count > smaller(max_long_count, row.width - 1)) return false;
  const step_set later = (rules | row.steps.maps()) & ~row.base_maps;
  return row.steps.with_role(row.team, later, step::defeats_long_list) == 0;
}

/// The edge of a cut lies among the `inside` entries in `range`, and `above` entries rank before those.
struct edge_search {
  key_range range;
  int above = 0;
  int inside = 0;
};

/// It follows `row`, whose floor it raises.
template <class Row>
class long_list {
  using team_type = typename Row::team_type;

 public:
  LLMKIT_DETAIL_INLINE explicit long_list(Row& row) : row_(row) {}

  /// Collective. Takes over a list of `size` entries that a cluster has made, in place of the row's summaries.
  LLMKIT_DETAIL_INLINE void adopt(int size, edge_search first_cut) {
    size_ = size;
    first_cut_ = first_cut;
    key best = 0;
    for_each_live([&](key entry) { best = larger(best, entry); });
    row_.best_base = score_of(row_.team.max(best));
    row_.best = row_.mapped(row_.best_base);
  }

  /// Collective. Lists the row's first `count` entries and a few more. Returns false if too many scores lie close to
  /// the last of them.
  LLMKIT_DETAIL_INLINE bool make(int count) {
    key bound = row_.floor;
    LLMKIT_DETAIL_NO_UNROLL
    for (bool by_tiles = bounds_by_tiles(count, row_.tiles());; by_tiles = false) {
      const cluster_histogram::crossing found = crossing_from(bound, by_tiles, count);
      const key_range edge = found.bin < 0 ? key_range{bound, end_of_keys} : bins().range_of(found.bin);
      bound = larger(bound, edge.low);
      size_ = row_.gather_into(entries(), long_list_capacity, bound);
      first_cut_ = by_tiles ? all_entries() : edge_search{edge, found.before, size_ - found.before};
      if (size_ <= long_list_capacity || !by_tiles) return size_ <= long_list_capacity;
    }
  }

  /// Collective. The first call is for the count with which the list was made.
  LLMKIT_DETAIL_INLINE void cut(const cut_request& request) {
    const edge_search search = first_cut_;
    first_cut_ = all_entries();
    if (request.kind == cut_kind::all || request.count >= size_) return;
    key lowest = request.is_threshold() ? lowest_admitted(request) : no_edge;
    LLMKIT_DETAIL_NO_UNROLL
    for (bool by_mass = request.kind == cut_kind::mass; !keeps(lowest, request.count); by_mass = false) {
      auto target = static_cast<std::uint64_t>(request.count - search.above);
      if (by_mass) {
        const mass total = total_mass();
        target = crossing_mass(request, total);
        if (target > total) return;
      }
      const key last = crossing_key(search, by_mass, target);
      lowest = smaller(lowest, by_mass && request.crossing_entry == crossing::drop ? last + 1 : last);
      if (!by_mass || (request.crossing_entry == crossing::keep && request.count == 1)) break;
    }
    row_.floor = larger(row_.floor, lowest);
  }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE mass total_mass() const {
    mass own = 0;
    for_each_live([&](key entry) { own += mass_of_entry(entry); });
    return row_.team.sum(own);
  }

  /// Collective. Every thread learns the winner's id.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int draw(const row_noise& noise) const {
    key own = 0;
    for_each_live([&](key entry) {
      own = larger(own, gumbel_key(noise, row_.mapped(score_of(entry)) - row_.best, id_of(entry)));
    });
    return id_of(row_.team.max(own));
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE edge_search all_entries() const { return {{0, end_of_keys}, 0, size_}; }

  [[nodiscard]] LLMKIT_DETAIL_INLINE key* entries() const { return row_.shared().walk().long_list; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE list_search_phase& memory() const { return row_.shared().walk().list_search; }

  /// A language model's first few thousand logits lie within this distance of its best.
  [[nodiscard]] LLMKIT_DETAIL_INLINE row_bins bins() const { return {row_.best_base - 31.5f, row_.best_base}; }

  /// Collective. The bin in which the first `count` of the tiles' maxima end, or else of the entries of the tiles that
  /// reach `bound`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE cluster_histogram::crossing crossing_from(key bound, bool by_tiles,
                                                                               int count) const {
    const cluster_team alone(row_.team, 1);
    const row_bins of_scores = bins();
    cluster_histogram& counts = memory().binned.counts;
    counts.clear(alone);
    if (by_tiles) {
      row_.team.sync();
      for_each_index(row_.team, row_.tiles(),
                     [&](int tile) { counts.count_if(alone, true, of_scores.of(row_.summaries.maxima[tile])); });
    } else {
      row_.visit_down_to(bound,
                         [&](const typename Row::part& base) { counts.count_all(alone, of_scores, base.scores); });
    }
    return counts.crossing_of(alone, count);
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_live(Visit visit) const {
    for_each_index(row_.team, size_, [&](int i) {
      if (const key entry = entries()[i]; entry >= row_.floor) visit(entry);
    });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE mass mass_of_entry(key entry) const {
    return mass_of(row_.mapped(score_of(entry)), row_.best);
  }

  /// Collective. `no_edge` if the threshold admits none.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key lowest_admitted(const cut_request& request) const {
    key own = no_edge;
    for_each_live([&](key entry) {
      if (request.admits(row_.mapped(score_of(entry)), row_.best)) own = smaller(own, entry);
    });
    return least_across(row_.team, own);
  }

  /// Collective. Whether `count` entries reach `lowest`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool keeps(key lowest, int count) const {
    if (lowest == no_edge) return false;
    int own = 0;
    for_each_live([&](key entry) { own += entry >= lowest ? 1 : 0; });
    return row_.team.total(own) >= count;
  }

  /// Collective. The key with which the live entries' running count or mass reaches `target`, or the floor.
  [[nodiscard]] LLMKIT_DETAIL_INLINE key crossing_key(edge_search from, bool by_mass, std::uint64_t target) const {
    const auto weight_of = [&](key entry) { return by_mass ? mass_of_entry(entry) : 1; };
    const auto for_each = [&](auto visit) { for_each_live([&](key entry) { visit(entry, weight_of(entry)); }); };
    radix_select<mass_histogram> search{{larger(from.range.low, row_.floor), from.range.end}, target};
    if (from.inside > shortlist_capacity) {
      const exact_bins<mass_histogram::size> by_score(larger(score_of(search.range.low), row_.best_base - 64),
                                                      smaller(score_of(search.range.end - 1), row_.best_base));
      const auto adder = bin_adder<team_type, mass_histogram>::cleared(row_.team, memory().weights);
      if (!search.template shrink<false>(row_.team, adder, by_score, for_each)) return row_.floor;
    }
    finalist_list& finalists = memory().finalists;
    LLMKIT_DETAIL_NO_UNROLL
    for (;;) {
      const int count = sift(row_.team, row_.shared(), entries(), size_, search.range, finalists.keys);
      if (count <= shortlist_capacity) {
        return crossing_finalist(row_.team, row_.shared(), finalists.keys, finalists.weights, count, search.target,
                                 weight_of, search.range.low);
      }
      if (!search.shrink(row_.team, memory().weights, for_each)) return row_.floor;
    }
  }

  Row& row_;
  int size_ = 0;  ///< Of the list, which keeps the entries that a cut has put below the floor.
  edge_search first_cut_;
};

}  // namespace llmkit::detail
