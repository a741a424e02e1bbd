// Sets of types. A chain has one for the stages that it may hold.
#pragma once

#include <type_traits>

namespace llmkit::detail {

template <class... Types>
struct type_set {
  static constexpr int size = sizeof...(Types);

  template <class T>
  static constexpr bool contains = (std::is_same_v<T, Types> || ...);

  /// The position of `T`; the size if it is not there.
  template <class T>
  static constexpr int index_of = [] {
    int index = 0;
    (void)((std::is_same_v<T, Types> || (++index, false)) || ...);
    return index;
  }();
};

// Declared for `decltype` alone.
template <class... Types>
type_set<Types...> operator+(type_set<Types...>, type_set<>);

template <class... Types, class First, class... Rest>
auto operator+(type_set<Types...> left, type_set<First, Rest...> /*right*/) {
  using grown =
      std::conditional_t<decltype(left)::template contains<First>, type_set<Types...>, type_set<Types..., First>>;
  return decltype(grown{} + type_set<Rest...>{}){};
}

template <class... Sets>
using union_of = decltype((type_set<>{} + ... + Sets{}));

template <bool Condition, class T>
using set_if = std::conditional_t<Condition, type_set<T>, type_set<>>;

}  // namespace llmkit::detail
