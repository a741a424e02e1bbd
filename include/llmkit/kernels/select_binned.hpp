// Selects a prefix of each row with one histogram of it. A block or a cluster takes a row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/top_k/binned_search.hpp>
#include <llmkit/engine/top_k/sources.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/kernels/indices/bucket_sort.hpp>
#include <llmkit/kernels/indices/listing.hpp>
#include <llmkit/kernels/indices/rank_sort.hpp>
#include <llmkit/team/cluster.hpp>

namespace llmkit::detail {

/// For teams of whole warps. A block's memory holds a `binned_storage`, the spare bytes and its part's bitmap.
template <class Source>
struct binned_selection {
  static constexpr int max_threads = max_count_threads;
  static constexpr int least_blocks = 1;

  divisor blocks;                 ///< For each row.
  std::uint32_t spare_bytes = 0;  ///< For compacting and sorting.
  Source source;
  index_targets targets;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    wait_for_previous_kernel();
    const cluster_team cluster(team, blocks.value());
    const int row = block / blocks;
    auto scores = source.scores_of(team, row);
    scores.width = same_in_warp(scores.width);
    row_prefix prefix = prefix_unless_empty(team, source, row, scores.width);
    prefix.count = same_in_warp(prefix.count);

    const int tiles = tiles_in(scores.width);
    const int each = (tiles + blocks.value() - 1) / blocks;
    const own_part part{
        .span = {smaller(cluster.block_rank() * each, tiles), smaller((cluster.block_rank() + 1) * each, tiles)},
        .shared = reinterpret_cast<binned_storage*>(memory),
        .spare = {memory + sizeof(binned_storage), spare_bytes},
        .bitmap = reinterpret_cast<std::uint32_t*>(memory + sizeof(binned_storage) + spare_bytes)};
    const index_writer writer(targets, row);
    prefix_counts found{.is_unfinished = true};
    if (prefix.count > 0 && each * Team::tile_lanes <= Team::size()) [[likely]] {
      found = find_by_bins<true>(cluster, scores, part.span, *part.shared, prefix, part.bitmap);
      std::int32_t* plain = writer.plain_row();
      const bool is_plain = plain != nullptr && !writer.wants_sets() && !writer.is_by_rank();
      if (is_plain && !found.is_unfinished && found.all == writer.capacity()) [[likely]] {
        compact_at_once(team, part.bits_of(scores.width, found), found.all - found.before, plain + found.before);
        if (cluster.is_first())
          writer.put_totals(team, scores.width, found.all, scores.width - found.all, status_of(found));
        return cluster.wait();
      }
      cluster.wait();
    }
    finish(cluster, row, scores, prefix, part, found);
  }

 private:
  struct own_part {
    tile_span span;
    binned_storage* shared = nullptr;
    byte_span spare;
    std::uint32_t* bitmap = nullptr;

    [[nodiscard]] LLMKIT_DETAIL_INLINE bitmap_span bits_of(int width, const prefix_counts& found) const {
      const int first_id = span.begin * tile_width;
      return {bitmap, first_id, smaller(span.end * tile_width, width) - first_id, found.own};
    }
  };

  LLMKIT_DETAIL_INLINE static row_status status_of(const prefix_counts& found) {
    return status_of_list(found.all, found.saw_nan);
  }

  /// The full path, for any row and any outputs. A list that is cut takes a second search, for its best entries.
  template <class Cluster, class Row>
  LLMKIT_DETAIL_INLINE void finish(const Cluster& cluster, int row, Row scores, row_prefix prefix, const own_part& part,
                                   prefix_counts found) const {
    const auto& team = cluster.block();
    const index_writer writer(targets, row);
    if (scores.width == 0 || prefix.count == refused_count) {
      const row_status status = status_of_skipped(source.is_padding(row), prefix.count == refused_count);
      if (cluster.is_first()) writer.finish(team, 0, 0, 0, status);
      return;
    }
    const auto score_of = [&](int id) { return source.mapped(row, clean(scores.at(id))); };
    prefix_counts whole;
    LLMKIT_DETAIL_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      scores.width = opaque(scores.width);  // so that nothing of the rare paths is worked out before the loop
      if (found.is_unfinished || !is_first) {
        team.sync();
        found = find_by_bins<false>(cluster, scores, part.span, *part.shared, prefix, part.bitmap);
        cluster.wait();
      }
      if (is_first) whole = found;
      const bool is_last = !is_first || !writer.must_cut(found.all);
      index_listing listing(team, writer, part.spare, listed_forms{.list = is_last, .sets = is_first}, found.before);
      if (part.span.begin < part.span.end) listing.add(part.bits_of(scores.width, found), score_of);
      if (is_last) break;
      prefix.count = writer.capacity();
    }
    if (writer.is_by_rank()) {
      const auto key_of = [&](int id) { return make_key(clean(scores.at(id)), id); };
      const int count = smaller(whole.all, writer.capacity());
      cluster.sync_global();
      if (!bucket_sort(cluster, writer, part.spare, count, key_of).run(score_of)) {
        cluster.sync_global();
        if (cluster.is_first()) rank_sort(team, writer, part.spare, count, key_of).run(score_of);
      }
    }
    if (cluster.is_first()) writer.finish(team, scores.width, whole.all, scores.width - whole.all, status_of(whole));
  }
};

}  // namespace llmkit::detail
