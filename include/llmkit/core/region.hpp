// The memory that an argument takes up, in one form for every kind of array and table.
#pragma once

#include <cstdint>

namespace llmkit::detail {

/// `count` rows of `width` elements. An array has rows of one element.
struct region {
  const void* data = nullptr;
  int element_bytes = 1;
  std::int64_t count = 0;
  std::int64_t width = 1;
  std::int64_t stride = 1;        ///< From row to row, in elements.
  std::int64_t entry_stride = 1;  ///< Within a row.

  [[nodiscard]] std::int64_t address() const {
    return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(data));
  }

  [[nodiscard]] region first(std::int64_t rows) const {
    return {data, element_bytes, rows, width, stride, entry_stride};
  }

  /// Both have contiguous rows. Different columns of one matrix do not overlap.
  [[nodiscard]] bool overlaps(const region& other) const {
    if (count == 0 || width == 0 || other.count == 0 || other.width == 0) return false;
    if (end() <= other.address() || other.end() <= address()) return false;
    return !has_room_for(other) && !other.has_room_for(*this);
  }

  [[nodiscard]] bool is_same_as(const region& other) const {
    return data == other.data && run_bytes() == other.run_bytes() && pitch() == other.pitch() && count == other.count;
  }

 private:
  // Rows without gaps count as one run, which has no pitch.
  [[nodiscard]] std::int64_t pitch() const { return count > 1 && stride > width ? stride * element_bytes : 0; }
  [[nodiscard]] std::int64_t run_bytes() const { return (pitch() == 0 ? count : 1) * width * element_bytes; }
  [[nodiscard]] std::int64_t end() const { return address() + (count - 1) * pitch() + run_bytes(); }

  /// Whether `other` lies in the gaps between these rows.
  [[nodiscard]] bool has_room_for(const region& other) const {
    if (pitch() == 0 || other.pitch() % pitch() != 0) return false;
    const std::int64_t column = ((other.address() - address()) % pitch() + pitch()) % pitch();
    return column >= run_bytes() && column + other.run_bytes() <= pitch();
  }
};

}  // namespace llmkit::detail
