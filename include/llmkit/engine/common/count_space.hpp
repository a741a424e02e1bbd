// The goal of a search by counting, and the memory in which a team works on it.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/list.hpp>
#include <llmkit/engine/common/histogram.hpp>
#include <llmkit/engine/common/spans.hpp>

namespace llmkit::detail {

/// The first `count` of the entries whose score is `lowest` or more.
struct row_prefix {
  float lowest = -FLT_MAX;
  int count = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE key lowest_key() const { return make_key(lowest, last_id); }
};

struct alignas(8) listed_entry {
  int id;
  float score;
};

/// Few enough keys to rank by comparing all pairs.
inline constexpr int max_finalists = 128;

struct count_storage {
  count_histogram of_sample;
  count_histogram of_pass;
  count_histogram::crossing guessed[2];

  std::uint32_t extremes[2][32];  ///< Of each warp.
  key finalists[max_finalists];
  key floor;
  std::uint32_t above;
  std::uint32_t listed;  ///< Goes on past the capacity, so that an overflow shows.
  std::uint32_t finalist_count;
  std::uint32_t broadcast[2];
};

struct count_space {
  count_storage* shared = nullptr;
  listed_entry* list = nullptr;
  int capacity = 0;  ///< Of the list.

  [[nodiscard]] LLMKIT_DETAIL_INLINE byte_span list_bytes() const {
    return {reinterpret_cast<std::byte*>(list), static_cast<std::uint32_t>(capacity * int{sizeof(listed_entry)})};
  }
};

/// `memory` is aligned to 16 bytes, and its list takes all that the fixed part leaves.
LLMKIT_DETAIL_INLINE count_space count_space_in(byte_span memory) {
  return {reinterpret_cast<count_storage*>(memory.data),
          reinterpret_cast<listed_entry*>(memory.data + sizeof(count_storage)),
          static_cast<int>((memory.size - sizeof(count_storage)) / sizeof(listed_entry))};
}

}  // namespace llmkit::detail
