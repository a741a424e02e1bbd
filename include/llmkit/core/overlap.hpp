// Finds arguments that share memory.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/rows.hpp>
#include <string_view>

namespace llmkit::detail {

/// The bytes that an argument takes up: `count` runs of `length`, `stride` apart.
struct footprint {
  std::string_view name;
  std::int64_t begin = 0;
  std::int64_t length = 0;
  std::int64_t stride = 0;
  std::int64_t count = 0;

  [[nodiscard]] std::int64_t end() const { return begin + (count - 1) * stride + length; }

  [[nodiscard]] bool is_same_as(const footprint& other) const {
    return begin == other.begin && length == other.length && stride == other.stride && count == other.count;
  }

  /// Whether `other` lies in the gaps between these runs, as further columns of one matrix do.
  [[nodiscard]] bool has_room_for(const footprint& other) const {
    if (stride == 0 || other.stride % stride != 0) return false;
    const std::int64_t column = ((other.begin - begin) % stride + stride) % stride;
    return column >= length && column + other.length <= stride;
  }
};

inline std::int64_t address_of(const void* data) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(data));
}

template <class T>
footprint footprint_of(std::string_view name, const matrix<T>& rows) {
  constexpr auto bytes = static_cast<std::int64_t>(sizeof(T));
  return {name, address_of(rows.first), rows.width * bytes, rows.count > 1 ? rows.stride * bytes : 0, rows.count};
}

/// Of the first `rows` elements; of none if the array was left out.
template <class Array>
footprint footprint_of(std::string_view name, const Array& array, int rows) {
  return {name, address_of(array.data()), std::int64_t{rows} * array.element_bytes(), 0,
          rows > 0 && array.data() != nullptr ? 1 : 0};
}

inline void require_apart(std::initializer_list<footprint> arguments) {
  for (const footprint* later = arguments.begin(); later != arguments.end(); ++later) {
    for (const footprint* earlier = arguments.begin(); earlier != later; ++earlier) {
      const footprint& a = *earlier;
      const footprint& b = *later;
      if (a.count == 0 || b.count == 0 || a.end() <= b.begin || b.end() <= a.begin) continue;
      if (a.has_room_for(b) || b.has_room_for(a)) continue;
      refuse(b.name, " overlaps ", a.name, ", at an offset of ", b.begin - a.begin, " bytes");
    }
  }
}

}  // namespace llmkit::detail
