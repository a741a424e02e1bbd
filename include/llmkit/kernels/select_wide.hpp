// Lists what any chain leaves of a row, as a job of the wide engine.
#pragma once

#include <cstdint>
#include <llmkit/engine/top_k/sources.hpp>
#include <llmkit/kernels/indices/listing.hpp>
#include <llmkit/kernels/indices/rank_sort.hpp>

namespace llmkit::detail {

template <class Row>
class wide_selection {
  using team_type = typename Row::team_type;

 public:
  LLMKIT_DETAIL_INLINE wide_selection(Row& row, const index_writer& writer) : row_(row), writer_(writer) {}

  /// Collective. Walks the chain, and returns the length of the whole list. A list that is too long takes one more
  /// cut, for its best entries.
  LLMKIT_DETAIL_INLINE int run() {
    int count = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      const walk_end end = walk(row_, walk_goal{.rules = is_first ? row_.steps.rules() : 0,
                                                .most_entries = is_first ? 0 : writer_.capacity()});

      row_.has_sums = false;
      const bool is_short = end.listed > 0;
      const int listed = is_short ? list_shortlist(end) : 0;
      const int in_bitmap =
          is_short && !(is_first && writer_.wants_sets()) ? listed : list_bitmap(is_short, listed, is_first);
      if (is_first) count = in_bitmap;
      if (is_short) return count;
      if (!writer_.must_cut(in_bitmap) || !is_first) break;
    }
    if (!writer_.is_by_rank()) return count;
    const auto key_of = [&](int id) { return make_key(row_.base_score(id), id); };
    rank_sort(row_.team, writer_, spare(), smaller(count, writer_.capacity()), key_of).run(mapped_score{row_});
    return count;
  }

 private:
  static constexpr int span_width = 8 * sizeof(walk_memory::bitmap);

  struct mapped_score {
    const Row& row;

    LLMKIT_DETAIL_INLINE float operator()(int id) const { return row.mapped(row.base_score(id)); }
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE byte_span spare() const { return span_of(row_.shared().walk().compaction); }

  /// Collective. Writes the list. The live entries, whose number this returns, come first.
  LLMKIT_DETAIL_INLINE int list_shortlist(const walk_end& end) {
    const key* entries = row_.shared().list().keys;
    row_.team.sync();
    int own = 0;
    if (row_.in_first_warp()) {
      const auto list = list_left(row_, end);
      for_each_index(list.team(), list.size(), [&](int i) { own += list.score(i) != removed ? 1 : 0; });
    }
    const int live = row_.team.total(own);
    const int listed = smaller(live, writer_.capacity());
    // Keys of equal scores rank by ascending id. A position in its place keeps the order of the list.
    const auto key_at = [&](int i) { return make_key(0, writer_.is_by_rank() ? i : id_of(entries[i])); };
    for_each_prefix(row_.team, listed, key_at, count_each{}, [&](int i, int position) {
      writer_.put(position, id_of(entries[i]), [&](int /*id*/) { return score_of(entries[i]); });
    });

    return live;
  }

  /// Collective. Makes a bitmap of the live entries, of the shortlist or else of the wide row, and returns their
  /// number.
  LLMKIT_DETAIL_INLINE int list_bitmap(bool is_short, int shortlist_size, bool with_sets) {
    const bool is_wide = !is_short && row_.best != removed;
    const auto mapped = [&](float base) { return row_.mapped(base); };
    if (is_wide)
      row_.floor = larger(row_.floor, make_key(lowest_score_left(row_.team, row_.best_base, mapped), last_id));

    std::uint32_t* bitmap = row_.shared().walk().bitmap;
    const auto fill = [&](int first_id, int width) {
      for_each_index(row_.team, shortlist_size, [&](int i) {
        const int at = id_of(row_.shared().list().keys[i]) - first_id;
        if (at >= 0 && at < width) set_bit(row_.team, bitmap, at);
      });
      if (!is_wide) return;
      row_.visit_hot(
          {tile_of(first_id), tiles_in(first_id + width)}, [&](int tile) { return row_.is_hot(tile, row_.floor); },
          [&](typename Row::part base) { add_to_bitmap(row_.team, bitmap, first_id, base, base.from(row_.floor)); });
    };
    index_listing listing(row_.team, writer_, spare(), listed_forms{.list = !is_short, .sets = with_sets});
    listing.add_in_spans(row_.width, bitmap, span_width, fill, mapped_score{row_});
    row_.team.sync();  // another cut may take the memory, or padding the outputs
    return listing.count();
  }

  Row& row_;
  const index_writer& writer_;
};

struct select_job {
  rng noise;
  window_bounds bounds;
  index_targets targets;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }
  LLMKIT_DETAIL_INLINE static void prepare(row_storage& /*shared*/, int /*row*/) {}

  template <class Team, class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE window window_of(const Team& /*team*/, const batch<T>& input, int row) const {
    return window_in(input, bounds, row);
  }

  template <class Team, class T>
  LLMKIT_DETAIL_INLINE void skip(const Team& team, const batch<T>& input, int row) const {
    index_writer(targets, row).finish(team, 0, 0, 0, status_of_skipped(row >= input.live_rows[0]));
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    const index_writer writer(targets, row.steps.row());
    const int count = wide_selection(row, writer).run();
    const int width = row.is_refused ? 0 : row.width;
    writer.finish(row.team, width, count, width - count, count > 0 ? status : status | row.dead_status());
  }
};

}  // namespace llmkit::detail
