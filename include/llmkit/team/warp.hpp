// A warp as a team. `Threads` is `cuda_threads`, or an emulation of it in tests.
#pragma once

#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/keys.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

template <class Threads>
class warp_team {
 public:
  static constexpr int tile_lanes = 8;
  static constexpr int warp_size = 32;
  static constexpr address_space input = Threads::input;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static int thread_rank() { return static_cast<int>(Threads::index() % 32u); }
  [[nodiscard]] LLMKIT_HOST_DEVICE static constexpr int size() { return warp_size; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE warp_team warp() const { return *this; }

  LLMKIT_DETAIL_INLINE static void sync() { Threads::sync_warp(); }

  LLMKIT_DETAIL_INLINE static bool any(bool flag) { return Threads::ballot(flag) != 0; }

  LLMKIT_DETAIL_INLINE static key max(key value) {
    const auto own_high = static_cast<std::uint32_t>(value >> 32);
    const std::uint32_t high = max_word(own_high);
    return key{high} << 32 | max_word(own_high == high ? static_cast<std::uint32_t>(value) : 0);
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t max_word(std::uint32_t word) {
    if constexpr (Threads::reduces_words) {
      return Threads::warp_max(word);
    } else {
      return reduce_lanes<warp_size>(word, [](std::uint32_t a, std::uint32_t b) { return larger(a, b); });
    }
  }

  /// For counts, whose sum fits a word.
  LLMKIT_DETAIL_INLINE static int total(int value) {
    return static_cast<int>(sum_word(static_cast<std::uint32_t>(value)));
  }

  LLMKIT_DETAIL_INLINE static std::uint64_t sum(std::uint64_t value) {
    constexpr int piece_bits = 27;  // 32 such pieces add up within a word
    std::uint64_t result = 0;
    LLMKIT_DETAIL_UNROLL
    for (int shift = 0; shift < 64; shift += piece_bits) {
      result += std::uint64_t{sum_word(static_cast<std::uint32_t>(value >> shift) % (1u << piece_bits))} << shift;
    }
    return result;
  }

  template <class T>
  LLMKIT_DETAIL_INLINE static T exclusive_sum(T value) {
    T inclusive = value;
    LLMKIT_DETAIL_UNROLL
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const T below = move(inclusive, [&](std::uint32_t w) { return Threads::shuffle_up(w, distance); });
      if (thread_rank() >= distance) inclusive += below;
    }
    return inclusive - value;
  }

  LLMKIT_DETAIL_INLINE static scan_result exclusive_scan(int value) { return {exclusive_sum(value), total(value)}; }

  template <int Lanes, class T, class Combine>
  LLMKIT_DETAIL_INLINE static T reduce_lanes(T value, Combine combine) {
    LLMKIT_DETAIL_UNROLL
    for (int distance = 1; distance < Lanes; distance *= 2) {
      value = combine(value, exchange(value, distance));
    }
    return value;
  }

  template <class T>
  LLMKIT_DETAIL_INLINE static T exchange(T value, int distance) {
    return move(value, [&](std::uint32_t word) { return Threads::shuffle_xor(word, distance); });
  }

  template <class T>
  LLMKIT_DETAIL_INLINE static T of_lane(T value, int lane) {
    return move(value, [&](std::uint32_t word) { return Threads::shuffle(word, lane); });
  }

  template <class T>
  LLMKIT_DETAIL_INLINE static T of_previous_lane(T value) {
    return move(value, [&](std::uint32_t word) { return Threads::shuffle_up(word, 1); });
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t lanes_with_same(std::uint32_t value, int bits) {
    std::uint32_t same = ~0u;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = 0; first < bits; first += 3, value >>= 3) {
      LLMKIT_DETAIL_UNROLL
      for (int bit = 0; bit < 3; ++bit) {
        const bool is_set = (value >> bit & 1) != 0;
        same &= Threads::ballot(is_set) ^ (is_set ? 0 : ~0u);
      }
    }
    return same;
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t lanes_where(bool flag) { return Threads::ballot(flag); }

  template <class Flag>
  LLMKIT_DETAIL_INLINE static std::uint32_t bits_where(Flag flag) {
    return Threads::ballot(flag(thread_rank()));
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t fetch_add(std::uint32_t& counter, std::uint32_t amount) {
    return Threads::fetch_add(counter, amount);
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t fetch_max(std::uint32_t& word, std::uint32_t value) {
    return Threads::fetch_max(word, value);
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t set_bits(std::uint32_t& word, std::uint32_t bits) {
    return Threads::set_bits(word, bits);
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t fetch_add_across_teams(std::uint32_t& counter, std::uint32_t amount) {
    return Threads::fetch_add_across_blocks(counter, amount);
  }

 private:
  template <class T, class Shuffle>
  LLMKIT_DETAIL_INLINE static T move(T value, Shuffle shuffle) {
    if constexpr (sizeof(T) == 4) {
      return cuda::std::bit_cast<T>(shuffle(cuda::std::bit_cast<std::uint32_t>(value)));
    } else {
      const std::uint64_t high = shuffle(static_cast<std::uint32_t>(value >> 32));
      return high << 32 | shuffle(static_cast<std::uint32_t>(value));
    }
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t sum_word(std::uint32_t word) {
    if constexpr (Threads::reduces_words) {
      return Threads::warp_sum(word);
    } else {
      return reduce_lanes<warp_size>(word, [](std::uint32_t a, std::uint32_t b) { return a + b; });
    }
  }
};

}  // namespace llmkit::detail
