// The types that a stage's arguments may have. The text form knows these, and no stage.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/core/row_state.hpp>
#include <llmkit/core/token_counts.hpp>
#include <string>
#include <string_view>
#include <type_traits>

namespace llmkit::detail::text {

/// As the compiler spells it, with its namespaces. This needs no RTTI.
template <class Spelled>
const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

template <class T>
std::string_view type_name() {
  std::string_view name = signature_with<T>();  // "... [with Spelled = NAME]"
  name.remove_prefix(name.find("= ") + 2);
  name.remove_suffix(1);
  return name;
}

template <class T>
inline constexpr bool is_param = false;
template <class T>
inline constexpr bool is_param<param<T>> = true;

template <class T>
inline constexpr bool is_list = false;
template <class T>
inline constexpr bool is_list<list<T>> = true;

template <class T>
inline constexpr bool is_state = false;
template <class T>
inline constexpr bool is_state<row_state<T>> = true;

/// What lies in memory, and so prints as a `$name`.
template <class T>
concept in_memory = is_list<T> || is_state<T> || std::same_as<T, history> || std::same_as<T, token_counts>;

/// The number in a `param` or a `list`, or the object in a `row_state`.
template <class T>
struct inner {
  using type = T;
};
template <class T>
struct inner<param<T>> {
  using type = T;
};
template <class T>
struct inner<list<T>> {
  using type = T;
};
template <class T>
struct inner<row_state<T>> {
  using type = T;
};

template <class T>
using inner_t = typename inner<T>::type;

/// `to_chars` gives the shortest digits that read back.
template <class Number>
std::string number_text(Number value) {
  if constexpr (std::floating_point<Number>) {
    if (std::isnan(value)) return "nan";
  }
  return text_of(value);
}

/// For messages, and to tell the types of bindings apart: unlike the address of a tag, it is the same in every shared
/// library.
template <class T>
std::string description_of() {
  if constexpr (std::same_as<T, param<float>>) {
    return "a float parameter";
  } else if constexpr (std::same_as<T, param<int>>) {
    return "an integer parameter";
  } else if constexpr (std::same_as<T, param<std::uint64_t>>) {
    return "an unsigned 64-bit parameter";
  } else if constexpr (std::same_as<T, id_list>) {
    return "a list of ids";
  } else if constexpr (std::same_as<T, value_list>) {
    return "a list of floats";
  } else if constexpr (std::same_as<T, mask_list>) {
    return "a list of 32-bit mask words";
  } else if constexpr (std::same_as<T, history>) {
    return "a history";
  } else if constexpr (std::same_as<T, token_counts>) {
    return "token counts";
  } else if constexpr (is_state<T>) {
    return text_of("an array of ", type_name<inner_t<T>>());
  } else {
    return text_of("a plain ", type_name<T>());
  }
}

}  // namespace llmkit::detail::text
