// Finds the first `k` entries of a row with one histogram of all of it. The blocks of a cluster share every step.
//
// The histogram shows the bin that holds the k-th entry. A second look at the scores, which as a rule are still in
// registers, sets the bits of the entries above that bin and lists those in it. Only these are ranked.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/engine/common/bitmap.hpp>
#include <llmkit/engine/common/count_space.hpp>
#include <llmkit/engine/common/held_row.hpp>
#include <llmkit/engine/common/radix_select.hpp>

namespace llmkit::detail {

struct alignas(16) binned_storage {
  /// Up to here, ranking all pairs is quicker than another histogram.
  static constexpr int few = 256;
  /// A range that parts ties is widened to whole tiles.
  static constexpr int capacity = few + 2 * tile_width;

  struct alignas(16) counts {
    std::uint32_t above;
    std::uint32_t inside;
    std::uint32_t saw_nan;
    std::uint32_t above_before;  ///< In the parts of earlier blocks.
  };

  cluster_histogram histogram;
  row_bins bins;
  counts of_part;
  counts of_row;
  std::uint32_t taken[2];  ///< The finalists that stay: in earlier blocks' parts, and in this one's.
  key own_finalists[capacity];
  key finalists[capacity];
};

/// How much of a row's prefix lies where.
struct prefix_counts {
  int before = 0;  ///< In the parts of earlier blocks.
  int own = 0;
  int all = 0;
  bool saw_nan = false;
  bool is_unfinished = false;  ///< Whether the fast path has left the row to the full path.
};

/// The fast path is for parts of one turn. It has no code for a crowded bin, which a jump would have to pass.
template <bool IsFastPath, class Cluster, class T>
class binned_search {
  using block_type = typename Cluster::block_type;
  using row_type = stored_row<block_type, T>;
  using held_type = held_row<block_type, T, IsFastPath>;

 public:
  /// `span` is this block's part of the row, and may be empty.
  LLMKIT_DETAIL_INLINE binned_search(const Cluster& cluster, const row_type& row, tile_span span,
                                     binned_storage& shared)
      : cluster_(cluster), row_(row), span_(span), shared_(shared) {}

  /// Collective. Leaves the block's part of the prefix in `bitmap`, which starts with that part. No block may be using
  /// any block's storage, and none is once the cluster's `wait` has followed.
  LLMKIT_DETAIL_INLINE prefix_counts find(row_prefix goal, std::uint32_t* bitmap) const {
    const auto warp = block().warp();
    const bool samples = block().thread_rank() < block_type::warp_size;
    const float sampled = samples ? sample_of(warp, row_) : 0;
    const auto start = row_.stream_of(block(), span_);
    shared_.histogram.clear(cluster_);
    if (samples) {
      const row_bins bins = bins_around(warp, sampled, 1.25f, 0.5f);
      if (warp.thread_rank() == 0) {
        shared_.bins = bins;
        shared_.of_part = {};
        shared_.taken[0] = shared_.taken[1] = 0;
      }
    }
    const held_type held(block(), row_, span_, start);
    block().sync();
    const edge_range edge = edge_of(held, goal);
    if (IsFastPath && edge.most_inside < 0) {
      cluster_.arrive();
      return prefix_counts{.is_unfinished = true};
    }
    split_at(held, edge, bitmap);
    cluster_.sync();
    return rank_finalists(goal.count, edge.most_inside, bitmap);
  }

 private:
  /// The entries from `low` up to, and without, `end` hold the prefix's last. If they are none, `low` is its floor.
  struct edge_range {
    tile_threshold low;
    tile_threshold end;
    int most_inside = 0;  ///< -1 if the fast path has found no range.
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE const block_type& block() const { return cluster_.block(); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int first_id() const { return span_.begin * tile_width; }

  LLMKIT_DETAIL_INLINE static edge_range floor_at(float score) {
    return {tile_threshold(score), tile_threshold(score)};
  }

  /// Collective.
  [[nodiscard]] LLMKIT_DETAIL_INLINE edge_range edge_of(const held_type& held, row_prefix goal) const {
    if (goal.count == row_.width) return floor_at(goal.lowest);
    const row_bins bins = shared_.bins;
    held.for_each_part([&](const auto& part, bool is_repeat) {
      if (!is_repeat) shared_.histogram.count_all(cluster_, bins, part.scores);
    });
    const cluster_histogram::crossing found = shared_.histogram.crossing_of(cluster_, goal.count);
    const float low = bins.lowest_in(found.bin);
    if (found.bin >= 0 && found.inside <= binned_storage::few && low >= goal.lowest) [[likely]] {
      return {tile_threshold(low), tile_threshold(found.bin > 0 ? bins.lowest_in(found.bin - 1) : INFINITY),
              found.inside};
    }
    if constexpr (IsFastPath) {
      return {tile_threshold(low), tile_threshold(low), -1};
    } else {
      radix_select<cluster_histogram> search{{goal.lowest_key(), end_of_keys}, goal.count};
      search.enter(bins, found);
      return shrunk(search, goal);
    }
  }

  /// Collective. For a bin that is crowded, as with ties, or that holds entries which cannot stay.
  [[nodiscard]] LLMKIT_DETAIL_INLINE edge_range shrunk(radix_select<cluster_histogram> search, row_prefix goal) const {
    const auto for_each = [&](auto visit) {
      row_.for_each_part(block(), {opaque(span_.begin), span_.end}, [&]<class Part>(const Part& part, bool is_repeat) {
        if (is_repeat) return;
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < Part::size; ++i) visit(make_key(part.scores[i], part.id(i)), 1);
      });
    };
    LLMKIT_DETAIL_NO_UNROLL
    do {
      if (search.range.end <= search.range.low || !search.shrink(cluster_, shared_.histogram, for_each)) {
        return floor_at(goal.lowest);
      }
    } while (search.inside > binned_storage::few);
    const key_range wider = search.range.widened_to_tiles();
    return {tile_threshold(wider.low), tile_threshold(wider.end), binned_storage::capacity};
  }

  /// Collective over each warp. Sets the bits of the entries above `edge`, and lists those in it.
  LLMKIT_DETAIL_INLINE void split_at(const held_type& held, const edge_range& edge, std::uint32_t* bitmap) const {
    std::uint32_t above = 0;
    const bool saw_nan = held.for_each_part([&]<class Part>(const Part& part, bool is_repeat) {
      auto inside = Part::subset::at_least(part.scores, edge.low.at(part.first_id));
      const auto higher = Part::subset::at_least(part.scores, edge.end.at(part.first_id));
      store_bitmap(block(), bitmap, first_id(), part, higher, is_repeat);
      inside.remove(higher);
      above += is_repeat ? 0 : higher.size();
      const std::uint32_t count = inside.size();
      if (is_repeat || count == 0) return;
      std::uint32_t at = block().fetch_add(shared_.of_part.inside, count);
      if (at + count > binned_storage::capacity) return;
      inside.for_each([&](int i) { shared_.own_finalists[at++] = make_key(part.at(i), part.id(i)); });
    });
    const auto of_warp = static_cast<std::uint32_t>(block().warp().total(static_cast<int>(above)));
    if (block().warp().thread_rank() == 0) block().fetch_add(shared_.of_part.above, of_warp);
    if (saw_nan) block().set_bits(shared_.of_part.saw_nan, 1);
  }

  /// Collective over the block. Copies all blocks' finalists, and adds up their counts.
  LLMKIT_DETAIL_INLINE void collect(int most_inside) const {
    const auto warp = block().warp();
    if (block().thread_rank() - warp.thread_rank() <= most_inside) {
      const auto counts = cluster_.across_blocks(shared_.of_part);
      cluster_.concatenate(shared_.own_finalists, static_cast<int>(counts.inside), {0, most_inside}, shared_.finalists);
      const auto total = [&](std::uint32_t own) {
        return static_cast<std::uint32_t>(warp.total(static_cast<int>(own)));
      };
      const binned_storage::counts all{total(counts.above), total(counts.inside), total(counts.saw_nan),
                                       total(warp.thread_rank() < cluster_.block_rank() ? counts.above : 0)};
      if (block().thread_rank() == 0) shared_.of_row = all;
    }
    block().sync();
    cluster_.arrive();
  }

  /// Collective over the block. Every block ranks all finalists, and so learns where its own ids go.
  LLMKIT_DETAIL_INLINE prefix_counts rank_finalists(int goal, int most_inside, std::uint32_t* bitmap) const {
    const bool is_alone = cluster_.blocks() == 1;
    if (!is_alone) collect(most_inside);
    const binned_storage::counts all = is_alone ? shared_.of_part : shared_.of_row;
    const auto above = static_cast<int>(all.above);
    // There are more only if the scores change while they are read.
    const int inside = static_cast<int>(all.inside) <= most_inside ? static_cast<int>(all.inside) : 0;
    for_each_rank(block(), is_alone ? shared_.own_finalists : shared_.finalists, inside, [&](key entry, int rank) {
      const int offset = id_of(entry) - first_id();
      if (rank >= goal - above || id_of(entry) >= span_.end * tile_width) return;
      block().fetch_add(shared_.taken[offset < 0 ? 0 : 1], 1);
      if (offset >= 0) set_bit(block(), bitmap, offset);
    });
    block().sync();
    return {static_cast<int>(all.above_before + shared_.taken[0]),
            static_cast<int>(shared_.of_part.above + shared_.taken[1]), smaller(goal, above + inside),
            all.saw_nan != 0};
  }

  Cluster cluster_;
  row_type row_;
  tile_span span_;
  binned_storage& shared_;
};

template <bool IsFastPath, class Cluster, class Team, class T>
LLMKIT_DETAIL_INLINE prefix_counts find_by_bins(const Cluster& cluster, const stored_row<Team, T>& row, tile_span span,
                                                binned_storage& shared, row_prefix goal, std::uint32_t* bitmap) {
  return binned_search<IsFastPath, Cluster, T>(cluster, row, span, shared).find(goal, bitmap);
}

}  // namespace llmkit::detail
