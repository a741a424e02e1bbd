// Finds the first entries of a narrow row in rank order. All of these are collective.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/rows.hpp>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/narrow/row.hpp>

namespace llmkit::detail {

/// Numbers the keys of a narrow row without gaps, so that a bisection wastes no step on ids that it cannot have.
struct dense_key {
  static constexpr key id_mask = max_narrow_width - 1;

  LLMKIT_DETAIL_INLINE static std::uint64_t of(key entry) {
    return (entry >> 32) * max_narrow_width + (entry & id_mask);
  }

  LLMKIT_DETAIL_INLINE static key expand(std::uint64_t dense) {
    return dense / max_narrow_width << 32 | (last_id & ~id_mask) | (dense & id_mask);
  }
};

/// The key with which the running weight reaches `target`, or the last if it never does. Entries rank by
/// `key_of(score, id)`, which is 0 for those that take no part; some entry does. `weight_from(key)` is collective.
template <class Row, class KeyOf, class WeightFrom>
LLMKIT_DETAIL_INLINE key bisect(const Row& row, KeyOf key_of, WeightFrom weight_from, std::uint64_t target) {
  key least = no_edge;
  key greatest = 0;
  row.for_each([&](float score, int id) {
    const key own = key_of(score, id);
    least = smaller(least, own - 1);
    greatest = larger(greatest, own);
  });
  std::uint64_t low = dense_key::of(least_across(row.warp(), least) + 1);
  std::uint64_t high = dense_key::of(row.warp().max(greatest));
  LLMKIT_DETAIL_NO_UNROLL
  while (low < high) {
    const std::uint64_t middle = high - (high - low) / 2;
    const std::uint64_t weight = weight_from(dense_key::expand(middle));
    low = weight >= target ? middle : low;
    high = weight >= target ? high : middle - 1;
  }
  return dense_key::expand(low);
}

template <class Row, class KeyOf>
LLMKIT_DETAIL_INLINE key edge_by_count(const Row& row, KeyOf key_of, int count) {
  const auto count_from = [&](key lowest) {
    return static_cast<std::uint64_t>(
        row.warp().total(row.count_own([&](float score, int id) { return key_of(score, id) >= lowest; })));
  };
  return bisect(row, key_of, count_from, static_cast<std::uint64_t>(count));
}

/// Keeps the first `k` entries where they are.
template <class Row>
LLMKIT_DETAIL_INLINE void keep_first_in_place(Row& row, int k) {
  on_full_path(row, [&] {
    const auto key_of = [](float score, int id) { return score != removed ? make_key(score, id) : 0; };
    if (row.warp().total(row.count_own([](float score, int /*id*/) { return score != removed; })) <= k) return;
    const key edge = edge_by_count(row, key_of, k);
    row.keep_where([&](float score, int id) { return make_key(score, id) >= edge; });
  });
}

/// Calls `visit(entry, rank)` for each of `count` entries that the warp has just written. There is room after them.
template <class Warp, class Visit>
LLMKIT_DETAIL_INLINE void rank_written(const Warp& warp, entry* entries, int count, Visit visit) {
  for (int i = warp.thread_rank(); i < rank_batch; i += warp.size()) entries[count + i] = {removed, 0};
  warp.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = warp.thread_rank(); i < count; i += warp.size()) {
    const entry own = entries[i];
    float rank = 0;  // a GPU adds floats in another pipe than it compares in
    const entry* batch = entries;
    LLMKIT_DETAIL_NO_UNROLL
    do {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < rank_batch; ++j) {
        const entry other = batch[j];
        rank += one_if_greater(other.score, own.score, other.id < own.id);
      }
      batch += rank_batch;
    } while (batch < entries + count);
    visit(own, static_cast<int>(rank));
  }
}

/// Calls `visit(entry, rank)` for the entries from `bound` up, and returns their number. They rank by
/// `order_of(score, id)`, which takes the score's place in the entry.
template <class Row, class OrderOf, class Visit>
LLMKIT_DETAIL_INLINE int rank_entries(const Row& row, float bound, OrderOf order_of, Visit visit) {
  const scan_result counted =
      row.warp().exclusive_scan(row.count_own([&](float score, int /*id*/) { return score >= bound; }));
  entry* next = row.shared().gathered + counted.before;
  row.warp().sync();
  row.for_each([&](float score, int id) {
    if (score >= bound) *next++ = {order_of(score, id), id};
  });
  rank_written(row.warp(), row.shared().gathered, counted.total, visit);
  return counted.total;
}

/// A score that the first `k` live entries reach, and few more unless scores tie. The row falls into `Parts` parts for
/// each thread, and this is about the k-th largest of their distinct maxima.
template <int Parts, class Row>
LLMKIT_DETAIL_INLINE float bound_from_parts(const Row& row, int k) {
  float best[Parts];
  row.best_of_parts(best);
  std::uint32_t ordinals[Parts];
  LLMKIT_DETAIL_UNROLL
  for (int part = 0; part < Parts; ++part) ordinals[part] = ordinal_of(best[part]);

  // In differences that wrap around, the largest belongs to the next lower ordinal; after the lowest, to the highest.
  std::uint32_t reached = 0;
  std::uint32_t bound = ~0u;
  const auto step_down = [&] {
    std::uint32_t own = 0;
    LLMKIT_DETAIL_UNROLL
    for (const std::uint32_t ordinal : ordinals) own = larger(own, ordinal - reached);
    reached += row.warp().max_word(own);
    bound = smaller(bound, reached);
  };
  LLMKIT_DETAIL_NO_UNROLL
  do {
    step_down();
    step_down();
    k -= 2;
  } while (k > 0);
  return score_at_ordinal(larger(bound, static_cast<std::uint32_t>(lowest_live_key >> 32)));
}

/// `bound_from_parts` for a `k` that fits a list, with about `4 k` parts if the row has so many entries.
template <class Row>
LLMKIT_DETAIL_INLINE float bound_on_first(const Row& row, int k) {
  constexpr int few_parts = list_capacity / Row::warp_type::warp_size;
  constexpr int many_parts = smaller(4 * few_parts, Row::each);
  return k <= list_capacity / 4 ? bound_from_parts<few_parts>(row, k) : bound_from_parts<many_parts>(row, k);
}

/// Writes to the storage's contenders the entries from `bound` up, as far as they fit. In each turn every lane
/// writes one: most have none, and few more than two. Returns their number.
template <class Row>
LLMKIT_DETAIL_INLINE int gather_contenders(const Row& row, float bound) {
  const auto& warp = row.warp();
  const float* of_id = row.make_copy();
  const std::uint32_t earlier_lanes = (1u << warp.thread_rank()) - 1;
  int written = 0;
  LLMKIT_DETAIL_UNROLL
  for (int word = 0; 32 * word < Row::each; ++word) {
    std::uint32_t bits = row.own_bits_from(bound, word);
    LLMKIT_DETAIL_NO_UNROLL
    for (std::uint32_t lanes = warp.lanes_where(bits != 0); lanes != 0; lanes = warp.lanes_where(bits != 0)) {
      const int bit = highest_bit(bits | 1);
      const int id = row.spread_id(32 * word + bit);
      const int at = written + cuda::std::popcount(lanes & earlier_lanes);
      const entry own{of_id[id], id};
      if (bits != 0 && at < max_contenders) row.shared().copy.contenders[at] = own;
      bits &= ~(1u << bit);
      written += cuda::std::popcount(lanes);
    }
  }
  return written;
}

/// The first `k` entries as a list, which they fit. The row itself is of no use after this.
template <class Row>
LLMKIT_DETAIL_INLINE typename Row::list_type first_as_list(Row& row, int k) {
  const auto& warp = row.warp();
  const auto as_it_is = [](float score, int /*id*/) { return score; };
  const auto put_in_list = [&](entry own, int rank) {
    if (rank < k) row.shared().list[rank] = own;
  };
  int count = 0;
  if constexpr (Row::is_list) {
    count = rank_entries(row, -FLT_MAX, as_it_is, put_in_list);
  } else if constexpr (Row::is_fast_path) {
    count = gather_contenders(row, bound_on_first(row, k));
    if (count > max_contenders) {
      row.is_unfinished = true;
      count = 0;
    }
    rank_written(warp, row.shared().copy.contenders, count, put_in_list);
  } else {
    const float bound = bound_on_first(row, k);
    if (warp.total(row.count_own([&](float score, int /*id*/) { return score >= bound; })) > max_contenders)
      keep_first_in_place(row, k);
    count = rank_entries(row, bound, as_it_is, put_in_list);
  }
  warp.sync();
  return {row, smaller(count, k)};
}

template <class Row>
LLMKIT_DETAIL_INLINE void cut_to_first(Row& row, int k) {
  if (row.length() <= k) return;
  if constexpr (Row::is_list) {
    on_full_path(row, [&] { row = first_as_list(row, k); });
  } else {
    keep_first_in_place(row, k);
  }
}

}  // namespace llmkit::detail
