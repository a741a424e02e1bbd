// The work of `gather_rows` and `combine_rows`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/slot_table.hpp>
#include <llmkit/engine/common/tile_load.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Neighbouring elements, as their bits, that one instruction or two move.
template <class T, int Count>
struct [[gnu::may_alias]] alignas(Count == 1 ? alignof(T)
                                             : smaller<std::size_t>(vector_bytes, Count * sizeof(T))) packet {
  T elements[Count];
};

template <int Count, class T>
LLMKIT_DETAIL_INLINE auto* packets_of(T* row) {
  using plain = packet<std::remove_const_t<T>, Count>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const plain, plain>*>(row);
}

template <int Count, class T>
bool splits_into_packets(const matrix<T>& rows) {
  constexpr auto alignment = static_cast<std::int64_t>(alignof(packet<std::remove_const_t<T>, Count>));
  return rows.width % Count == 0 && rows.memory().address() % alignment == 0 &&
         (rows.count < 2 || rows.stride % Count == 0);
}

/// Several blocks share a token's row, so that few tokens fill the GPU too. `Move` takes one packet of one token.
template <class Move>
struct packet_work {
  static constexpr int max_threads = 128;

  Move move;
  int packets = 0;
  int blocks_per_token = 1;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    const int token = block / blocks_per_token;
    wait_for_previous_kernel();
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = block % blocks_per_token * Team::size() + team.thread_rank(); i < packets;
         i += blocks_per_token * Team::size()) {
      move(token, i);
    }
  }
};

/// A token's choices are taken this many at a time, so that their loads overlap.
inline constexpr int choices_at_once = 4;

/// The row that a choice has among `count`, or -1. There is none past the last choice.
LLMKIT_DETAIL_INLINE int place_of(const slot_table& places, int token, int choice, int count) {
  const auto place = static_cast<std::uint64_t>(places(token, smaller(choice, places.k - 1)));
  return choice < places.k && place < static_cast<std::uint64_t>(count) ? static_cast<int>(place) : -1;
}

template <class T, int Count>
struct gather_packet {
  matrix<const T> in;
  slot_table places;
  matrix<T> out;

  LLMKIT_DETAIL_INLINE void operator()(int token, int i) const {
    const packet<T, Count> moved = packets_of<Count>(in.row(token))[i];
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = 0; first < places.k; first += choices_at_once) {
      int rows[choices_at_once];
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < choices_at_once; ++j) rows[j] = place_of(places, token, first + j, out.count);
      LLMKIT_DETAIL_UNROLL
      for (const int row : rows) {
        if (row >= 0) packets_of<Count>(out.row(row))[i] = moved;
      }
    }
  }
};

template <class In, class Out, int Count>
struct combine_packet {
  matrix<const In> in;
  slot_table places;
  matrix<const float> weights;
  matrix<Out> out;

  LLMKIT_DETAIL_INLINE void operator()(int token, int i) const {
    float sums[Count] = {};
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = 0; first < places.k; first += choices_at_once) {
      packet<bits_of<In>, Count> terms[choices_at_once] = {};
      float factors[choices_at_once] = {};
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < choices_at_once; ++j) {
        if (const int row = place_of(places, token, first + j, in.count); row >= 0) {
          terms[j] = packets_of<Count>(reinterpret_cast<const bits_of<In>*>(in.row(row)))[i];
          factors[j] = weights.row(token)[first + j];
        }
      }
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < choices_at_once; ++j) {
        LLMKIT_DETAIL_UNROLL
        for (int e = 0; e < Count; ++e) sums[e] = multiply_add(factors[j], widen<In>(terms[j].elements[e]), sums[e]);
      }
    }
    packet<bits_of<Out>, Count> rounded;
    LLMKIT_DETAIL_UNROLL
    for (int e = 0; e < Count; ++e) rounded.elements[e] = rounded_bits<Out>(sums[e]);
    packets_of<Count>(reinterpret_cast<bits_of<Out>*>(out.row(token)))[i] = rounded;
  }
};

}  // namespace llmkit::detail
