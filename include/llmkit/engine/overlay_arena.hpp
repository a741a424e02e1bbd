// Hands out the overlay's arrays, each from the fastest memory that has room for it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/demand.hpp>
#include <llmkit/engine/storage.hpp>

namespace llmkit::detail {

/// Every thread has a copy, and makes the same calls. Each gives null if there is no room.
class overlay_arena {
 public:
  static constexpr std::size_t alignment = 16;

  LLMKIT_DETAIL_INLINE overlay_arena(byte_span lent, overlay_memory own) : lent_(lent), own_(own) {}

  /// For an array that lasts as long as the overlay.
  template <class T>
  LLMKIT_DETAIL_INLINE T* keep(int count) {
    T* near = take<T>(own_.near, count);
    return near != nullptr ? near : take<T>(own_.far, count);
  }

  /// For an array that is needed only to build it.
  template <class T>
  LLMKIT_DETAIL_INLINE T* borrow(int count) {
    T* lent = take<T>(lent_, count);
    return lent != nullptr ? lent : keep<T>(count);
  }

 private:
  // Each span starts aligned.
  template <class T>
  LLMKIT_DETAIL_INLINE static T* take(byte_span& from, int count) {
    const std::size_t bytes = (static_cast<std::size_t>(count) * sizeof(T) + alignment - 1) / alignment * alignment;
    if (bytes > from.size) return nullptr;
    std::byte* first = from.data;
    from = {first + bytes, from.size - bytes};
    return reinterpret_cast<T*>(first);
  }

  byte_span lent_;
  overlay_memory own_;
};

/// The part of `memory` that starts aligned for an arena.
LLMKIT_DETAIL_INLINE byte_span aligned_for_arena(byte_span memory) {
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(memory.data)) % overlay_arena::alignment;
  return skipped <= memory.size ? byte_span{memory.data + skipped, memory.size - skipped} : byte_span{};
}

/// The most memory that one row's overlay takes.
struct overlay_size {
  std::size_t kept = 0;
  std::size_t borrowed = 0;

  [[nodiscard]] constexpr std::size_t total() const { return kept + borrowed; }
};

constexpr overlay_size overlay_size_for(const demand& wanted, int width) {
  const auto words = [](std::int64_t count) {
    constexpr std::size_t unit = overlay_arena::alignment;
    return (static_cast<std::size_t>(count) * sizeof(std::uint32_t) + unit - 1) / unit * unit;
  };
  const std::size_t bitmap = static_cast<std::size_t>(tiles_in(width)) * sizeof(tile_bits);
  overlay_size size{.kept = wanted.masks ? bitmap : 0};
  if (wanted.touches > 0) {
    const std::size_t slots = words(std::min<std::int64_t>(wanted.touches, width));
    size.kept += bitmap + words(tiles_in(width)) + slots;
    size.borrowed = 4 * slots + words(wanted.repeats + 1);  // an id and three words of tally
  }
  return size;
}

}  // namespace llmkit::detail
