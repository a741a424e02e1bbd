// The kernels that lay out slices for an all-to-all, and join those that arrive into whole rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/common/tile_part.hpp>
#include <llmkit/sharded/exchange.hpp>

namespace llmkit::detail {

/// Collective.
template <class Team, class T>
LLMKIT_DETAIL_INLINE void copy_scores(const Team& team, const T* from, T* to, int count) {
  using word [[gnu::may_alias]] = T;
  struct [[gnu::may_alias]] alignas(vector_bytes) packet {
    T scores[vector_bytes / sizeof(T)];
  };
  constexpr int each = vector_bytes / sizeof(T);
  const auto addresses = reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to);
  const int packets = addresses % vector_bytes == 0 ? count / each : 0;
  sweep<4>(
      team, packets, [&](int i) { return reinterpret_cast<const packet*>(from)[i]; },
      [&](int i, const packet& own) { reinterpret_cast<packet*>(to)[i] = own; });
  const int done = packets * each;
  sweep<8>(
      team, count - done, [&](int i) { return reinterpret_cast<const word*>(from)[done + i]; },
      [&](int i, T own) { to[done + i] = own; });
}

/// A block for each row. `Bits` is an integer as wide as a score.
template <class Bits>
struct copy_rows_work {
  static constexpr int max_threads = 512;

  matrix<const Bits> from;
  matrix<Bits> to;
  param<int> live_rows;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    if (row < live_rows[0]) return copy_scores(team, from.row(row), to.row(row), from.width);
    for_each_index(team, from.width, [&](int i) { to.row(row)[i] = 0; });  // it is sent all the same
  }
};

/// A block for each row and rank.
template <class Bits>
struct join_slices_work {
  static constexpr int max_threads = 512;

  struct slice {
    int first = 0;
    int width = 0;
    int before = 0;  ///< The widths of the lower ranks.
  };

  const Bits* parcels = nullptr;
  matrix<Bits> to;
  slice slices[max_ranks] = {};

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    const int row = block % to.count;
    const slice own = slices[block / to.count];
    const Bits* from = parcels + std::int64_t{own.before} * to.count + std::int64_t{row} * own.width;
    copy_scores(team, from, to.row(row) + own.first, own.width);
  }
};

}  // namespace llmkit::detail
