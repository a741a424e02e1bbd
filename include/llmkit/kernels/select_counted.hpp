// Selects a prefix of each row by counting, with one or more blocks for a row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/top_k/sources.hpp>
#include <llmkit/engine/top_k/split.hpp>
#include <llmkit/kernels/indices/listing.hpp>
#include <llmkit/kernels/indices/rank_sort.hpp>

namespace llmkit::detail {

template <class Source>
struct counted_selection {
  static constexpr int max_threads = max_count_threads;
  static constexpr int least_blocks = 1;

  count_layout layout;
  std::byte* global_bitmaps = nullptr;
  listed_entry* global_lists = nullptr;
  std::uint32_t* tickets = nullptr;
  Source source;
  index_targets targets;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    wait_for_previous_kernel();
    const int row = block / layout.splits;
    const auto scores = source.scores_of(team, row);
    const count_space space = count_space_in({memory, layout.space_bytes});
    const row_part part = part_of<Team>(block, row, scores.width, space, memory);
    if (part.index >= part.count) return;

    const index_writer writer(targets, row);
    const row_prefix prefix = prefix_unless_empty(team, source, row, scores.width);
    outcome all;
    if (scores.width > 0 && prefix.count != refused_count) {
      if (!select(team, row, scores, space, prefix, part, all)) return;
    } else if (part.index == 0) {
      all.status = status_of_skipped(source.is_padding(row), prefix.count == refused_count);
    } else {
      return;
    }
    writer.finish(team, all.width, all.count, all.width - all.count, all.status);
  }

 private:
  struct outcome {
    int width = 0;
    int count = 0;
    row_status status = row_status::ok;
  };

  /// A short window leaves some of its row's blocks without a part.
  template <class Team>
  LLMKIT_DETAIL_INLINE row_part part_of(int block, int row, int width, const count_space& space,
                                        std::byte* memory) const {
    const auto own = static_cast<std::size_t>(Team::warp_size == 1 ? 0 : row);  // a CPU's rows take turns
    auto* global_bitmap = reinterpret_cast<std::uint32_t*>(global_bitmaps + own * layout.global_bitmap_bytes);

    auto* bitmap =
        layout.shared_bitmap_bytes > 0 ? reinterpret_cast<std::uint32_t*>(memory + layout.space_bytes) : global_bitmap;
    row_part part{.index = block - row * layout.splits.value(),
                  .count = smaller(layout.splits.value(), useful_splits(width)),
                  .tiles = tiles_in(width),
                  .room = space.capacity,
                  .bitmap = bitmap,
                  .own_bitmap = bitmap,
                  .shared = space.shared};
    if (part.count > 1) {
      part.room = smaller(layout.joint_capacity, part.count * space.capacity / 2);
      part.capacity = layout.joint_capacity;
      part.bitmap = global_bitmap;
      part.entries = global_lists + own * static_cast<std::size_t>(layout.joint_capacity);
      part.tickets = reinterpret_cast<split_tickets*>(tickets) + row;
    }
    return part;
  }

  /// Returns false if another team finishes the row. A list that is cut takes a second search, for its best entries.
  template <class Team, class Row>
  LLMKIT_DETAIL_INLINE bool select(const Team& team, int row, const Row& scores, const count_space& space,
                                   row_prefix prefix, row_part part, outcome& all) const {
    const index_writer writer(targets, row);
    const byte_span spare = space.list_bytes();
    const auto score_of = [&](int id) { return source.mapped(row, clean(scores.at(id))); };
    LLMKIT_DETAIL_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      const found_prefix found = count_search<Team, Row, true>(team, scores, space, part.own_bitmap, prefix).find(part);
      if (found.not_last_block) return false;
      if (is_first) all = {scores.width, found.count, status_of_list(found.count, found.saw_nan)};
      const bool is_last = !writer.must_cut(found.count);
      index_listing(team, writer, spare, listed_forms{.list = is_last, .sets = is_first})
          .add({part.own_bitmap, 0, scores.width, found.count}, score_of);
      if (is_last) break;
      team.sync();
      prefix.count = writer.capacity();
      part = {.tiles = part.tiles, .room = space.capacity, .bitmap = part.own_bitmap, .own_bitmap = part.own_bitmap};
    }
    if (writer.is_by_rank()) {
      const auto key_of = [&](int id) { return make_key(clean(scores.at(id)), id); };
      rank_sort(team, writer, spare, smaller(all.count, writer.capacity()), key_of).run(score_of);
    }
    return true;
  }
};

}  // namespace llmkit::detail
