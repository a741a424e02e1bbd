// The tokens that each row has seen so far, as running counts.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/list.hpp>
#include <string_view>

namespace llmkit {
namespace detail {

/// One row of a `slot_rows`. It is empty if the row's slot is off.
struct integer_row {
  void* data = nullptr;
  int size = 0;
  int element_bytes = 0;

  /// Zero past the end.
  [[nodiscard]] LLMKIT_HOST_DEVICE std::uint32_t operator[](int i) const {
    std::uint32_t value = 0;  // by two predicated loads, so that several calls overlap
    if (i < size && element_bytes == 2) value = static_cast<const std::uint16_t*>(data)[i];
    if (i < size && element_bytes == 4) value = static_cast<const std::uint32_t*>(data)[i];
    return value;
  }

  /// `values[i] = (*this)[index_at(i)]`, for quads of adjacent entries that start at multiples of 4, in rising order.
  /// As a rule it reads 8 bytes at a time, and no load waits for another.
  template <int Count, class IndexAt>
  LLMKIT_DETAIL_INLINE void read_quads(std::uint32_t (&values)[Count], IndexAt index_at) const {
    using word [[gnu::may_alias]] = std::uint64_t;
    const auto* words = static_cast<const word*>(data);
    const auto read_as = [&]<class Element>(Element /*type*/) {
      constexpr int each = sizeof(word) / sizeof(Element);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Count; ++i) {
        const std::uint64_t own = words[static_cast<unsigned>(index_at(i - i % each)) / each];
        values[i] = static_cast<Element>(own >> (i % each * 8 * static_cast<int>(sizeof(Element))));
      }
    };
    if (index_at(Count - 1) >= size || reinterpret_cast<std::uintptr_t>(data) % sizeof(word) != 0) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < Count; ++i) values[i] = (*this)[index_at(i)];
    } else if (element_bytes == 2) {
      read_as(std::uint16_t{});
    } else {
      read_as(std::uint32_t{});
    }
  }

  LLMKIT_HOST_DEVICE void write(int i, std::uint32_t value) const {
    if (element_bytes == 2) {
      static_cast<std::uint16_t*>(data)[i] = static_cast<std::uint16_t>(value);
    } else {
      static_cast<std::uint32_t*>(data)[i] = value;
    }
  }
};

template <class Element, std::size_t LeastBytes>
concept counting_integer = std::integral<Element> && sizeof(Element) >= LeastBytes && sizeof(Element) <= 4;

/// A table of integers, of `LeastBytes` to 4 bytes, that stages read and a decode loop keeps current.
template <std::size_t LeastBytes>
class slot_rows {
 public:
  slot_rows() = default;

  template <counting_integer<LeastBytes> Element>
  LLMKIT_HOST_DEVICE constexpr slot_rows(const table_source<Element>& table)
      : first_(table.first),
        slots_(table.slots),
        stride_(table.stride),
        count_(table.count),
        is_writable_(table.is_writable) {}

  template <matrix_view Table>
    requires counting_integer<typename Table::value_type, LeastBytes>
  slot_rows(const Table& table) : slot_rows(llmkit::per_row(table)) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool given() const { return first_.given(); }
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int width() const { return first_.size(); }
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int slot_count() const { return count_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  [[nodiscard]] region memory() const { return {first_.data(), first_.element_bytes(), count_, width(), stride_}; }

  /// The greatest value that an entry holds.
  [[nodiscard]] std::int64_t greatest() const {
    return (std::int64_t{1} << (8 * first_.element_bytes() - (first_.is_signed() ? 1 : 0))) - 1;
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE integer_row operator[](int row) const {
    return of_slot(table_row_for(slots_, count_, row));
  }

  /// Only a table that `is_writable` may be written through it.
  [[nodiscard]] LLMKIT_HOST_DEVICE integer_row of_slot(int slot) const {
    const bool exists = slot >= 0 && slot < count_;
    const void* data = first_.slice(exists ? slot * stride_ : 0, 0).data();
    return {const_cast<void*>(data), exists ? width() : 0, first_.element_bytes()};
  }

  bool operator==(const slot_rows&) const = default;

  /// Whether each row finds the same entries in both, be they const or not.
  [[nodiscard]] bool reads_like(slot_rows other) const {
    other.is_writable_ = is_writable_;
    return *this == other;
  }

 private:
  friend struct source_access;

  static constexpr bool by_row_ = true;  // NOLINT(readability-identifier-naming): `source_access` reads this name

  input_array first_;
  input_array slots_;
  std::int64_t stride_ = 0;
  int count_ = 0;
  bool is_writable_ = false;
};

template <std::size_t LeastBytes>
void require_writable(std::string_view name, const slot_rows<LeastBytes>& table) {
  if (!table.is_writable()) refuse(name, " lie in a table of const integers, which this call must write");
}

}  // namespace detail

/// Serves the three penalties in place of a `history`, at a cost that does not grow with the text. It points at the
/// caller's tables, each `per_row(rows(data, slots, width), slot_of_row)`, or just `rows(...)` if row `r` has slot `r`.
struct token_counts {
  /// How often each id has been generated, in 16-bit or 32-bit integers.
  detail::slot_rows<2> generated = {};
  /// Bit `i % 32` of the 32-bit word `i / 32` says whether the prompt has the id `i`. Only penalties without
  /// `skip_prompt` need it.
  detail::slot_rows<4> prompt = {};

  bool operator==(const token_counts&) const = default;
};

}  // namespace llmkit
