// An object for each row, in memory that the caller owns.
#pragma once

#include <concepts>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/config.hpp>
#include <llmkit/core/param.hpp>
#include <type_traits>

namespace llmkit {

/// An array with a `T` for each row, or `per_row(array, slots)`.
template <class T>
class row_state {
  static_assert(std::is_trivially_copyable_v<T>, "a row's state must be trivially copyable");

 public:
  row_state() = default;

  template <detail::array_like States>
    requires std::same_as<const detail::element_of<States>, const T> &&
                 std::convertible_to<detail::element_of<States>*, T*>
  constexpr row_state(States&& states, detail::input_array slots = {})
      : first_(detail::as_array(states).data),
        slots_(slots),
        count_(detail::input_array::saturate(detail::as_array(states).size)) {}

  template <class Mutable>
    requires(std::same_as<const Mutable, T> && !std::is_const_v<Mutable>)
  constexpr row_state(const row_state<Mutable>& other)
      : first_(other.first_), slots_(other.slots_), count_(other.count_) {}

  /// The row's object, or null if its slot is off.
  [[nodiscard]] LLMKIT_HOST_DEVICE T* operator[](int row) const {
    const int at = detail::entry_for(row, true, slots_, count_);
    return at >= 0 ? first_ + at : nullptr;
  }

  bool operator==(const row_state&) const = default;

 private:
  friend struct detail::source_access;
  friend class row_state<const T>;

  static constexpr bool by_row_ = true;  // NOLINT(readability-identifier-naming): `source_access` reads this name

  [[nodiscard]] detail::region memory() const {
    constexpr auto units = static_cast<std::int64_t>(sizeof(T) / alignof(T));
    return {first_, alignof(T), count_, units, units};
  }

  T* first_ = nullptr;
  detail::input_array slots_;
  int count_ = 0;
};

/// Row `r` has `states[r]`.
template <detail::array_like States>
  requires std::is_class_v<detail::element_of<States>>
constexpr row_state<detail::element_of<States>> per_row(States&& states) {
  return {states};
}

/// Row `r` has `states[slots[r]]`. A slot that is negative, or past a sized `states`, turns the stage off.
template <detail::array_like States, detail::array_like Slots>
  requires std::is_class_v<detail::element_of<States>> && detail::wide_integer<detail::element_of<Slots>>
constexpr row_state<detail::element_of<States>> per_row(States&& states, Slots&& slots) {
  return {states, detail::input_array(detail::as_array(slots))};
}

}  // namespace llmkit
