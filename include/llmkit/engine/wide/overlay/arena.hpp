// Hands out the overlay's arrays, each from the fastest memory that has room for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/demand.hpp>
#include <llmkit/engine/wide/storage.hpp>

namespace llmkit::detail {

inline constexpr std::uint32_t arena_alignment = 16;

/// Every thread has a copy, and makes the same calls. Once it `is_exhausted`, what it gave must not be used.
///
/// Without global memory, the compiler can tell that all of a kernel's arrays lie in shared memory.
template <bool UsesGlobal>
class overlay_arena {
 public:
  LLMKIT_DETAIL_INLINE overlay_arena(byte_span lent, overlay_memory own) : lent_(lent), own_(own) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_exhausted() const { return is_exhausted_; }

  /// For an array that lasts as long as the overlay.
  template <class T>
  LLMKIT_DETAIL_INLINE T* keep(int count) {
    if (UsesGlobal && bytes_of<T>(count) > own_.in_shared.size) return take<T>(own_.in_global, count);
    return take<T>(own_.in_shared, count);
  }

  /// For an array that is needed only to build it.
  template <class T>
  LLMKIT_DETAIL_INLINE T* borrow(int count) {
    return bytes_of<T>(count) <= lent_.size ? take<T>(lent_, count) : keep<T>(count);
  }

 private:
  template <class T>
  LLMKIT_DETAIL_INLINE static std::uint32_t bytes_of(int count) {
    return (static_cast<std::uint32_t>(count) * std::uint32_t{sizeof(T)} + arena_alignment - 1) & (0 - arena_alignment);
  }

  // Each span starts aligned.
  template <class T>
  LLMKIT_DETAIL_INLINE T* take(byte_span& from, int count) {
    is_exhausted_ |= bytes_of<T>(count) > from.size;
    const std::uint32_t bytes = smaller(bytes_of<T>(count), from.size);
    from = {from.data + bytes, from.size - bytes};
    return reinterpret_cast<T*>(from.data - bytes);
  }

  byte_span lent_;
  overlay_memory own_;
  bool is_exhausted_ = false;
};

/// The part of `memory` that starts aligned for an arena.
LLMKIT_DETAIL_INLINE byte_span arena_span(void* memory, std::size_t size) {
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(memory)) % arena_alignment;
  if (memory == nullptr || skipped > size) return {};
  return {static_cast<std::byte*>(memory) + skipped,
          static_cast<std::uint32_t>(smaller<std::size_t>(size - skipped, UINT32_MAX))};
}

/// The most memory that one row's overlay takes.
struct overlay_size {
  std::size_t kept = 0;
  std::size_t borrowed = 0;

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr std::size_t total() const { return kept + borrowed; }
};

LLMKIT_HOST_DEVICE constexpr overlay_size overlay_size_for(const demand& wanted, int width) {
  const auto words = [](std::int64_t count) {
    constexpr std::size_t unit = arena_alignment;
    return (static_cast<std::size_t>(count) * sizeof(std::uint32_t) + unit - 1) / unit * unit;
  };
  const std::size_t bitmap = static_cast<std::size_t>(tiles_in(width)) * sizeof(tile_bits);
  overlay_size size{.kept = wanted.masks ? bitmap : 0};
  if (wanted.touches > 0) {
    const std::size_t cells = words(smaller<std::int64_t>(wanted.touches, width));
    size.kept += bitmap + words(std::int64_t{2} * tiles_in(width)) + (wanted.chooses ? 2 : 1) * cells;
    size.borrowed =
        4 * cells + words(smaller<std::int64_t>(wanted.repeats, max_list) + 1);  // an id and three words of tally
  }
  return size;
}

}  // namespace llmkit::detail
