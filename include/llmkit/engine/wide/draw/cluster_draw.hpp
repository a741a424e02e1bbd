// A draw on a row that a cluster holds. All blocks work on their own parts, and no tile is summarised.
//
// If the chain opens with a count, a histogram of the row bounds it, and the first block collects the entries above
// that bound. If it has no cut, each block draws within its part, and only the winners meet.
#pragma once

#include <cstdint>
#include <llmkit/engine/common/held_row.hpp>
#include <llmkit/engine/wide/draw/draw.hpp>

namespace llmkit::detail {

/// `T` is the row's type of score. The row's base maps are none, or a plain overlay.
template <class Row, class T>
class cluster_draw {
  using team_type = typename Row::team_type;
  using part = typename Row::part;

 public:
  /// `start` is the stream of the block's `span`. The last warp has `sampled` the row.
  LLMKIT_DETAIL_INLINE cluster_draw(const Row& row, tile_span span, const tile_stream<team_type, T>& start,
                                    float sampled)
      : row_(row), span_(span), start_(start), sampled_(sampled) {}

  /// Collective over the cluster. Returns false, in all blocks, if the row must be summarised after all. Otherwise the
  /// first block has called `finish(outcome, saw_nan)`, and its first warp knew those. A count takes no entry below
  /// `least`.
  template <class Finish>
  LLMKIT_DETAIL_INLINE bool run(bool reads_total, Finish finish, key least = 0) {
    if (!suits_chain(reads_total)) return false;
    const step_set rules = row_.steps.rules();
    if (rules == 0 && draw_in_parts(finish)) return true;
    if constexpr (Row::features::may_count) {
      if (rules != 0 && draw_from_first(row_.steps.first_step(rules).request.count, least, reads_total, finish))
        return true;
    }
    row_.cluster().sync();  // the storage is about to be put to other uses
    return false;
  }

  struct first_entries {
    int listed = 0;
    key floor = 0;
    row_bins bins = {};
    cluster_histogram::crossing last = {};
    bool met_nan = false;  ///< In this thread.
  };

  /// Collective over the cluster. Calls `take(base scores, subset)` on the block's share of the row's first `count`
  /// entries, and of the others in the last one's bin. It lists none if those are more than `most`, or may lie below
  /// `least`. A barrier of the cluster must follow.
  template <class Take>
  LLMKIT_DETAIL_INLINE first_entries take_first(int count, int most, key least, Take take) const {
    const auto cluster = row_.cluster();
    const auto warp = row_.team.warp();
    binned_phase& memory = shared().walk().list_search.binned;
    if (in_last_warp()) {
      const row_bins bins = bins_around(warp, sampled_, 0.5f, 2);
      if (warp.thread_rank() == 0) memory.bins = bins;
    }
    memory.counts.clear(cluster);
    const held_row<team_type, T> held(row_.team, input(), span_, start_);
    row_.team.sync();

    const row_bins bins = memory.bins;
    held.for_each_part([&](const part& scores, bool is_repeat) {
      if (!is_repeat) memory.counts.count_all(cluster, bins, row_.plain_base_of(scores).scores);
    });
    const cluster_histogram::crossing found = memory.counts.crossing_of(cluster, count);
    const int listed = found.before + found.inside;
    const float lowest = bins.lowest_in(found.bin);
    const key floor = make_key(lowest, last_id);
    if (found.bin < 0 || listed > most || floor < least) return {};

    const bool met_nan = held.for_each_part([&](const part& scores, bool is_repeat) {
      const part base = row_.plain_base_of(scores);
      if (!is_repeat) take(base, part::subset::at_least(base.scores, lowest));
    });
    return {listed, floor, bins, found, met_nan};
  }

  /// Collective over the cluster, for a chain with no cut. Calls `visit(key)` with the keys in the draw of the block's
  /// entries that come within `leeway` of winning, and of some others. Returns false, in all blocks, if those are too
  /// many or the row is dead. A barrier of the cluster must follow.
  template <class Visit>
  LLMKIT_DETAIL_INLINE bool visit_contenders(float leeway, Visit visit) const {
    const auto cluster = row_.cluster();
    const auto warp = row_.team.warp();
    const part_summary& own = shared().part;
    list_contenders(leeway);
    cluster.sync();

    // The contenders get their own noise, and their keys once the row's best score is known.
    if (in_last_warp()) {
      const part_summary of_block = cluster.across_blocks(own);
      const part_summary whole{warp.max_word(of_block.best), 0, warp.max_word(of_block.listed),
                               warp.max_word(of_block.saw_nan)};
      if (warp.thread_rank() == 0) shared().whole = whole;
    }
    const int count = static_cast<int>(own.listed <= long_list_capacity ? own.listed : 0);
    const key* list = shared().walk().long_list;
    const int first = row_.team.thread_rank();
    const float first_noise = first < count ? log_variable(shared().noise, id_of(list[first])) : 0;
    row_.team.sync();
    const part_summary whole = shared().whole;
    const float best = row_.mapped(score_at_ordinal(whole.best));
    if (best == removed || whole.listed > long_list_capacity) return false;

    for_each_index(row_.team, count, [&](int i) {
      const float noise = i == first ? first_noise : log_variable(shared().noise, id_of(list[i]));
      const float below_best = row_.mapped(score_of(list[i])) - best;
      visit(make_key(below_best - noise, id_of(list[i])));
    });
    return true;
  }

  /// After `visit_contenders`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool saw_nan() const { return shared().whole.saw_nan != 0; }

  /// Collective over each warp. Whether `run` takes the chain. The plan alone decides it, so all blocks agree.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool suits_chain(bool reads_total) const {
    if (const step_set rules = row_.steps.rules(); rules != 0) {
      const cut_request request = row_.steps.first_step(rules).request;
      if (!Row::features::may_count || request.kind != cut_kind::first || request.count == 1) return false;
      if (small_count_of(row_) > 0 ? !row_.has_short_parts() : !suits_long_list(row_)) return false;
    } else if (reads_total || !row_.has_short_parts()) {
      return false;
    }
    return !row_.steps.has_role(row_.team, step::defeats_cluster) && !row_.steps.is_invalid(row_.team);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool in_last_warp() const {
    return row_.team.thread_rank() >= team_type::size() - team_type::warp_size;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE row_storage& shared() const { return row_.shared(); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE typename Row::input_row input() const { return {row_.input, row_.width}; }

  /// Appends some entries to the block's long list, and counts those too that do not fit.
  LLMKIT_DETAIL_INLINE void append(const part& base, const typename part::subset& chosen) const {
    const std::uint32_t count = chosen.size();
    if (count == 0) return;
    std::uint32_t at = row_.team.fetch_add(shared().part.listed, count);
    if (at + count > long_list_capacity) return;
    chosen.for_each([&](int i) { shared().walk().long_list[at++] = make_key(base.at(i), base.id(i)); });
  }

  template <class Finish>
  LLMKIT_DETAIL_INLINE bool draw_from_first(int count, key least, bool reads_total, Finish finish) {
    const auto cluster = row_.cluster();
    const auto warp = row_.team.warp();
    const first_entries first = take_first(count, count <= shortlist_capacity ? finalist_capacity : long_list_capacity,
                                           least, [&](const part& base, const auto& chosen) { append(base, chosen); });
    const int listed = first.listed;
    if (listed == 0) return false;
    if (first.met_nan) row_.team.set_bits(shared().part.saw_nan, 1);
    cluster.sync();
    if (!cluster.is_first()) {
      cluster.leave();
      return true;
    }

    key* list = shared().walk().long_list;
    bool saw_nan = false;
    if (row_.team.thread_rank() - warp.thread_rank() < listed) {
      const part_summary of_block = cluster.across_blocks(shared().part);
      const auto own = static_cast<int>(shared().part.listed);
      cluster.concatenate(list, static_cast<int>(of_block.listed), {own, listed}, list);
      saw_nan = warp.any(of_block.saw_nan != 0);
    }
    cluster.leave();
    if (count <= shortlist_capacity) {
      finish(draw_from_few(count, listed, reads_total), saw_nan);
    } else {
      const edge_search first_cut{first.bins.range_of(first.last.bin), first.last.before, first.last.inside};
      finish(draw_from_long_list(row_, reads_total, listed, first_cut), saw_nan);
    }
    return true;
  }

  LLMKIT_DETAIL_INLINE draw_outcome draw_from_few(int count, int listed, bool reads_total) {
    for_each_rank(row_.team, shared().walk().long_list, listed,
                  [&](key entry, int rank) { put_in_shortlist(row_, count, entry, rank); });
    row_.team.sync();
    return draw_from_list(row_, finish_shortlist(row_, opened_with(row_, count)), reads_total);
  }

  /// A tile's least variable gives a score that the winner reaches, and bounds the noise of the tile's other entries.
  /// This lists the few of the block's part that could still come within `leeway` of the winner.
  LLMKIT_DETAIL_INLINE void list_contenders(float leeway) const {
    const auto warp = row_.team.warp();
    part_summary& own = shared().part;
    auto stream = start_;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = span_.begin; first < span_.end; first += row_.tiles_at_once()) {
      const bool has_tile = first + row_.tile_group() < span_.end;
      const row_noise::tile_least least = shared().noise.least_in(first + row_.tile_group());
      if (first > span_.begin) stream.advance();
      part scores = stream.current().unpack();
      if (clean_if_needed(scores) && has_tile) row_.team.set_bits(own.saw_nan, 1);
      const part base = row_.plain_base_of(scores);
      const float best_base = has_tile ? base.max() : removed;
      const float best = row_.mapped(best_base);
      const int holder = has_tile ? base.index_of(least.id) : -1;
      const float of_holder = row_.mapped(holder >= 0 ? base.at(holder) : removed) + gumbel_at_least(least.uniform);
      const std::uint32_t of_warp[] = {
          warp.max_word(ordinal_of(best_base)),
          warp.max_word(ordinal_of(max_of_numbers(of_holder, best + row_noise::least_gumbel)))};
      if (warp.thread_rank() < 2) {
        row_.team.fetch_max(warp.thread_rank() == 0 ? own.best : own.reached, of_warp[warp.thread_rank() == 0 ? 0 : 1]);
      }
      row_.team.sync();

      const float reached = score_at_ordinal(own.reached);
      const float needed = multiply_add(fabsf(reached), -0x1p-21f, reached) - gumbel_at_most(least.uniform) - leeway;
      part mapped = base;
      auto in = part::subset::all();
      row_.steps.map_in_order(row_.lead_maps, mapped.scores, in);
      if (best != removed) append(base, part::subset::at_least(mapped.scores, max_of_numbers(needed, -FLT_MAX)));
      if (first + row_.tiles_at_once() < span_.end) row_.team.sync();
    }
  }

  template <class Finish>
  LLMKIT_DETAIL_INLINE bool draw_in_parts(Finish finish) const {
    const auto cluster = row_.cluster();
    key winner = 0;
    if (!visit_contenders(0, [&](key entry) { winner = larger(winner, entry); })) return false;
    winner = cluster.max_where(winner, cluster.is_first() && row_.in_first_warp());
    if (cluster.is_first()) finish(draw_outcome{id_of(winner), 0}, saw_nan());
    cluster.leave();
    return true;
  }

  Row row_;
  tile_span span_;
  const tile_stream<team_type, T>& start_;
  float sampled_;
};

}  // namespace llmkit::detail
