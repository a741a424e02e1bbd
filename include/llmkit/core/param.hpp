// A parameter that is one number, or is read from memory for each row.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/config.hpp>
#include <type_traits>

namespace llmkit {

namespace detail {

/// Lets the checks and the verifiers see where a parameter, a list or a state lies.
struct source_access {
  struct source {
    region values;  ///< Null for a plain number.
    input_array slots;
    bool by_row = false;
  };

  template <class Argument>
  static source of(const Argument& argument) {
    return {argument.memory(), argument.slots_, argument.by_row_};
  }

  /// Null for a plain number.
  template <class Argument>
  LLMKIT_HOST_DEVICE static const void* address(const Argument& argument) {
    if constexpr (requires { argument.values_; }) {
      return argument.values_.data();
    } else {
      return argument.first_.data();
    }
  }

  /// Marks a list whose rows are those of a verifier's logits, and not its sequences.
  template <class List>
  static List per_node(List list) {
    list.by_node_ = true;
    return list;
  }

  template <class List>
  LLMKIT_HOST_DEVICE static bool is_per_node(const List& list) {
    return list.by_node_;
  }
};

/// Where a parameter's values lie, before it is known which stage will read them.
template <class Element>
struct param_source {
  input_array values;
  input_array slots;
  bool by_row = false;
};

template <class A>
using source_of = param_source<std::remove_const_t<element_of<A>>>;

/// A call of its own: a stage reads several parameters, and each jump over a copy of this would miss the instruction
/// cache.
template <class T>
[[gnu::pure]] LLMKIT_DETAIL_OUTLINE T read_for_row(input_array values, input_array slots, bool by_row, int row, T off) {
  const int at = entry_for(row, by_row, slots, values.size());
  return at >= 0 ? values.read<T>(at) : off;
}

/// Whole-number parameters take no fractions, so that `top_k(0.9)` does not compile.
template <class From, class To>
concept converts_to_param =
    !std::same_as<From, bool> && (std::integral<From> || (std::floating_point<From> && std::same_as<To, float>));

}  // namespace detail

/// One value for the whole batch, read when the operation runs. A captured graph sees it change.
template <detail::array_like Pointer>
constexpr detail::source_of<Pointer> on_device(Pointer&& value) {
  return {.values = detail::input_array(detail::as_array(value)), .slots = {}, .by_row = false};
}

/// Row `r` takes `values[r]`.
template <detail::array_like Values>
  requires(!std::is_class_v<detail::element_of<Values>>)
constexpr detail::source_of<Values> per_row(Values&& values) {
  return {.values = detail::input_array(detail::as_array(values)), .slots = {}, .by_row = true};
}

/// Row `r` takes `values[slots[r]]`. A slot that is negative, or past a sized `values`, turns the stage off.
template <detail::array_like Values, detail::array_like Slots>
  requires(!std::is_class_v<detail::element_of<Values>> && detail::wide_integer<detail::element_of<Slots>>)
constexpr detail::source_of<Values> per_row(Values&& values, Slots&& slots) {
  return {.values = detail::input_array(detail::as_array(values)),
          .slots = detail::input_array(detail::as_array(slots)),
          .by_row = true};
}

/// A number, `on_device(pointer)`, `per_row(array)` or `per_row(array, slots)`.
///
/// `param<float>` reads `float` arrays. `param<int>` and `param<std::uint64_t>` read 32-bit and 64-bit integers.
template <class T>
class param {
  static_assert(std::same_as<T, float> || std::same_as<T, int> || std::same_as<T, std::uint64_t>,
                "a param holds a float, an int or a std::uint64_t");

 public:
  /// Left out. It reads as 0.
  param() = default;

  template <detail::converts_to_param<T> Number>
  LLMKIT_HOST_DEVICE constexpr param(Number value) : value_(convert(value)), given_(true) {}

  template <class Element>
    requires(std::floating_point<Element> == std::floating_point<T>)
  LLMKIT_HOST_DEVICE constexpr param(const detail::param_source<Element>& source)
      : values_(source.values), slots_(source.slots), by_row_(source.by_row), given_(true) {}

  /// The row's value, or `off` if the row has none.
  [[nodiscard]] LLMKIT_HOST_DEVICE T value_or(int row, T off) const {
    if (!values_.given()) return value_;
    const T value = detail::read_for_row(values_, slots_, by_row_, row, off);
    return std::same_as<T, std::uint64_t> ? value + value_ : value;
  }

  /// The row's value, or zero if the row has none.
  [[nodiscard]] LLMKIT_HOST_DEVICE T operator[](int row) const { return value_or(row, T{}); }

  /// False if it was left out, which is not the same as 0.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool given() const { return given_; }

  /// Whether rows may have different values.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool is_per_row() const { return by_row_; }

  /// Whether it is a plain number, which the host may read.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool is_number() const { return !values_.given(); }

  /// Whether it is this plain number.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool is(T number) const { return is_number() && value_ == number; }

  /// Whether it is a plain number from `least` to `most`.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool is_within(T least, T most) const {
    return is_number() && value_ >= least && value_ <= most;
  }

  /// A step that is `count` further on, wherever it is read from.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr param plus(T count) const
    requires std::same_as<T, std::uint64_t>
  {
    param later = *this;
    later.value_ += count;
    return later;
  }

  bool operator==(const param&) const = default;

 private:
  friend struct detail::source_access;

  template <class Number>
  LLMKIT_HOST_DEVICE static constexpr T convert(Number value) {
    if constexpr (std::same_as<T, int>) {
      return detail::input_array::saturate(value);
    } else {
      return static_cast<T>(value);
    }
  }

  [[nodiscard]] detail::region memory() const { return values_.memory(); }

  detail::input_array values_;
  detail::input_array slots_;
  T value_{};  ///< The plain number, or what `plus` has added.
  bool by_row_ = false;
  bool given_ = false;
};

}  // namespace llmkit
