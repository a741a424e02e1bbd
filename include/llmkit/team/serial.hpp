// One CPU thread as a `thread_team`. Its comments hold for every team.
#pragma once

#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

class serial_team {
 public:
  /// How many neighbouring threads share a tile.
  static constexpr int tile_lanes = 1;
  /// How many neighbouring threads run in step.
  static constexpr int warp_size = 1;
  /// Whether it may be one of several blocks of a `cluster_team`.
  static constexpr bool has_clusters = false;
  static constexpr address_space input = address_space::anywhere;

  [[nodiscard]] LLMKIT_HOST_DEVICE static int thread_rank() { return 0; }
  [[nodiscard]] LLMKIT_HOST_DEVICE static constexpr int size() { return 1; }

  /// The caller's warp, as a team of its own.
  [[nodiscard]] LLMKIT_HOST_DEVICE serial_team warp() const { return *this; }

  /// Makes every write of the team so far visible to all of it. After it, storage may be used as another type.
  LLMKIT_HOST_DEVICE static void sync() { asm volatile("" : : : "memory"); }

  /// These give every thread the result. A block's also act as `sync`; a warp's do not.
  LLMKIT_HOST_DEVICE static bool any(bool flag) { return flag; }
  LLMKIT_HOST_DEVICE static key max(key value) { return value; }
  LLMKIT_HOST_DEVICE static std::uint32_t max_word(std::uint32_t word) { return word; }
  LLMKIT_HOST_DEVICE static std::uint64_t sum(std::uint64_t value) { return value; }
  LLMKIT_HOST_DEVICE static int total(int value) { return value; }

  /// The sum over the earlier threads.
  template <class T>
  LLMKIT_HOST_DEVICE static T exclusive_sum(T /*value*/) {
    return 0;
  }

  /// The sum of the counts of the earlier threads, and that of all.
  LLMKIT_HOST_DEVICE static scan_result exclusive_scan(int count) { return {0, count}; }

  /// Combines the values of each `Lanes` neighbours in a fixed tree. Only the caller's warp takes part.
  template <int Lanes, class T, class Combine>
  LLMKIT_HOST_DEVICE static T reduce_lanes(T value, Combine /*combine*/) {
    return value;
  }

  /// These take the caller's warp alone. `exchange` gives the value of the lane whose number differs by xor with
  /// `distance`; the first lane is its own previous one; and `value` has at most `bits` bits.
  template <class T>
  LLMKIT_HOST_DEVICE static T exchange(T value, int /*distance*/) {
    return value;
  }
  template <class T>
  LLMKIT_HOST_DEVICE static T of_lane(T value, int /*lane*/) {
    return value;
  }
  template <class T>
  LLMKIT_HOST_DEVICE static T of_previous_lane(T value) {
    return value;
  }
  LLMKIT_HOST_DEVICE static std::uint32_t lanes_with_same(std::uint32_t /*value*/, int /*bits*/) { return 1; }

  /// Bit `i` is `flag(i)`, for `i` below 32. Only the caller's warp takes part.
  template <class Flag>
  LLMKIT_HOST_DEVICE static std::uint32_t bits_where(Flag flag) {
    std::uint32_t bits = 0;
    for (int i = 0; i < 32; ++i) bits |= static_cast<std::uint32_t>(flag(i)) << i;
    return bits;
  }

  /// Adds to a counter of this team atomically, and returns what it held.
  LLMKIT_HOST_DEVICE static std::uint32_t fetch_add(std::uint32_t& counter, std::uint32_t amount) {
    counter += amount;
    return counter - amount;
  }

  /// An atomic maximum and an atomic union of bits. Both return what the word held.
  LLMKIT_HOST_DEVICE static std::uint32_t fetch_max(std::uint32_t& word, std::uint32_t value) {
    const std::uint32_t before = word;
    word = larger(before, value);
    return before;
  }
  LLMKIT_HOST_DEVICE static std::uint32_t set_bits(std::uint32_t& word, std::uint32_t bits) {
    const std::uint32_t before = word;
    word |= bits;
    return before;
  }

  /// `fetch_add` for a counter that several teams share. It releases this team's writes and acquires the others'.
  LLMKIT_HOST_DEVICE static std::uint32_t fetch_add_across_teams(std::uint32_t& counter, std::uint32_t amount) {
    return fetch_add(counter, amount);
  }
};

}  // namespace llmkit::detail
