// A parameter that is a list: one for all rows, or a row of a table for each.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/config.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/param.hpp>
#include <type_traits>

namespace llmkit {

namespace detail {

/// Where a table of lists lies, before it is known which stage will read it.
template <class Element>
struct table_source {
  input_array first;
  input_array slots;
  std::int64_t stride = 0;
  int count = 0;
  bool is_writable = false;
};

template <class Element, class T>
concept lists_as = (std::same_as<T, float> && std::same_as<std::remove_const_t<Element>, float>) ||
                   (std::same_as<T, std::int64_t> && wide_integer<Element>) ||
                   (std::same_as<T, std::uint32_t> && wide_integer<Element> && sizeof(Element) == 4);

/// A bare pointer does not say how long its list is.
template <class A>
concept sized_array_like =
    array_like<A> && (!pointer_like<std::remove_cvref_t<A>> || sized_array<std::remove_reference_t<A>>);

/// The table's row, or -1. A call of its own, as `read_for_row` is. It returns no address, which would hide
/// from the compiler that the list lies in global memory.
[[gnu::pure]] LLMKIT_DETAIL_OUTLINE int table_row_for(input_array slots, int count, int row) {
  return entry_for(row, true, slots, count);
}

}  // namespace detail

/// Row `r` takes the list in row `r` of `table`.
template <detail::matrix_view Table>
detail::table_source<typename Table::value_type> per_row(const Table& table) {
  const auto count = static_cast<std::int64_t>(table.extent(0));
  const auto width = static_cast<std::int64_t>(table.extent(1));
  if (count > 0 && width > 1 && table.stride(1) != 1) {
    detail::refuse("per_row: the table has its entries ", table.stride(1), " apart; rows must be contiguous");
  }
  return {.first = detail::input_array(table.data_handle(), width),
          .slots = {},
          .stride = width > 0 ? static_cast<std::int64_t>(table.stride(0)) : 0,
          .count = detail::input_array::saturate(count),
          .is_writable = !std::is_const_v<typename Table::element_type>};
}

/// Row `r` takes the list in row `slots[r]` of `table`. A slot outside the table turns the stage off.
template <detail::matrix_view Table, detail::array_like Slots>
  requires detail::wide_integer<detail::element_of<Slots>>
detail::table_source<typename Table::value_type> per_row(const Table& table, Slots&& slots) {
  auto source = llmkit::per_row(table);
  source.slots = detail::input_array(detail::as_array(slots));
  return source;
}

/// One row's list.
template <class T>
class list_view {
 public:
  list_view() = default;
  LLMKIT_HOST_DEVICE explicit list_view(detail::input_array entries) : entries_(entries) {}

  /// False if the row has no list, which is not the same as an empty one.
  [[nodiscard]] LLMKIT_HOST_DEVICE bool given() const { return entries_.given(); }
  [[nodiscard]] LLMKIT_HOST_DEVICE int size() const { return entries_.size(); }

  [[nodiscard]] LLMKIT_HOST_DEVICE T operator[](int i) const {
    if constexpr (std::same_as<T, std::int64_t>) {
      return static_cast<T>(entries_.read<std::uint64_t>(i));
    } else {
      return entries_.read<T>(i);
    }
  }

  /// The first or last `count` entries, or as many as there are.
  [[nodiscard]] LLMKIT_HOST_DEVICE list_view first(int count) const {
    return list_view(entries_.slice(0, clamped(count)));
  }
  [[nodiscard]] LLMKIT_HOST_DEVICE list_view last(int count) const {
    return list_view(entries_.slice(size() - clamped(count), clamped(count)));
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE bool contains(T value) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = 0; i < size(); ++i) {
      if ((*this)[i] == value) return true;
    }
    return false;
  }

  /// For the engine.
  [[nodiscard]] LLMKIT_HOST_DEVICE const detail::input_array& array() const { return entries_; }

  /// Whether both look at the same memory.
  bool operator==(const list_view&) const = default;

 private:
  [[nodiscard]] LLMKIT_HOST_DEVICE int clamped(int count) const {
    if (count < 0) return 0;
    return count < size() ? count : size();
  }

  detail::input_array entries_;
};

/// A span or container that serves every row, or `per_row(table)`, `per_row(table, slots)` or just `table`.
template <class T>
class list {
 public:
  list() = default;

  template <detail::sized_array_like Entries>
    requires detail::lists_as<detail::element_of<Entries>, T>
  constexpr list(Entries&& entries) : first_(detail::as_array(entries)), count_(1) {}

  template <detail::lists_as<T> Element>
  LLMKIT_HOST_DEVICE constexpr list(const detail::table_source<Element>& table)
      : first_(table.first), slots_(table.slots), stride_(table.stride), count_(table.count), by_row_(true) {}

  template <detail::matrix_view Table>
    requires detail::lists_as<typename Table::value_type, T>
  list(const Table& table) : list(llmkit::per_row(table)) {}

  /// Whether it was given at all.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool given() const { return first_.given(); }

  /// Whether rows may have different lists.
  [[nodiscard]] constexpr bool is_per_row() const { return by_row_; }

  /// The length of each row's list.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int width() const { return first_.size(); }

  [[nodiscard]] LLMKIT_HOST_DEVICE list_view<T> operator[](int row) const {
    if (!by_row_) return list_view<T>(first_);
    const int at = detail::table_row_for(slots_, count_, row);
    return list_view<T>(first_.slice((at < 0 ? 0 : at) * stride_, width()).given_if(at >= 0));
  }

  /// The first `count` entries of each row's list, or as many as there are.
  [[nodiscard]] list first(int count) const {
    list front = *this;
    front.first_ = first_.slice(0, count < 0 ? 0 : (count < width() ? count : width()));
    return front;
  }

  bool operator==(const list&) const = default;

 private:
  friend struct detail::source_access;

  [[nodiscard]] detail::region memory() const {
    return {first_.data(), first_.element_bytes(), count_, width(), stride_};
  }

  detail::input_array first_;
  detail::input_array slots_;
  std::int64_t stride_ = 0;
  int count_ = 0;
  bool by_row_ = false;
  bool by_node_ = false;
};

/// Of 32-bit or 64-bit integers. Pad a short row of a table with -1: an id outside the row changes nothing.
using id_list = list<std::int64_t>;
using id_view = list_view<std::int64_t>;

using value_list = list<float>;
using value_view = list_view<float>;

/// Of 32-bit integers. Bit `i % 32` of word `i / 32` stands for the id `i`.
using mask_list = list<std::uint32_t>;
using mask_view = list_view<std::uint32_t>;

}  // namespace llmkit
