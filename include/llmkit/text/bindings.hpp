// What the `$names` in a chain's text stand for.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/type_set.hpp>
#include <llmkit/text/argument_types.hpp>
#include <llmkit/text/names.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace llmkit {
namespace detail::text {

/// A bound value as one type of argument. A name has one of these for each type that its value converts to.
struct binding {
  std::string name = {};
  std::string type = {};
  std::byte bytes[sizeof(history)] = {};

  template <class T>
  static binding of(std::string_view name, const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(bytes));
    binding made{std::string(name), description_of<T>()};
    std::memcpy(made.bytes, &value, sizeof(T));
    return made;
  }

  template <class T>
  [[nodiscard]] T as() const {
    T value{};
    std::memcpy(&value, bytes, sizeof(T));
    return value;
  }
};

template <class Value>
struct state_in {
  using type = void;
};

template <class Value>
  requires is_state<std::remove_cvref_t<Value>>
struct state_in<Value> {
  using type = inner_t<std::remove_cvref_t<Value>>;
};

template <array_like Value>
  requires std::is_class_v<element_of<Value>>
struct state_in<Value> {
  using type = element_of<Value>;
};

template <class Value, class... Arguments>
using conversions = union_of<set_if<std::is_convertible_v<Value, Arguments>, Arguments>...>;

/// The types of argument that a `Value` can be. The first describes it best.
template <class Value>
auto forms_of() {
  using state = typename state_in<Value>::type;
  if constexpr (std::same_as<std::remove_cvref_t<Value>, bool>) {
    return type_set<bool>{};
  } else if constexpr (std::is_void_v<state>) {
    return conversions<Value, param<int>, param<std::uint64_t>, param<float>, id_list, mask_list, value_list, history,
                       token_counts>{};
  } else {
    return conversions<Value, row_state<state>, row_state<const state>>{};
  }
}

template <class Value>
concept bindable = decltype(forms_of<Value>())::size > 0;

struct binding_access;

}  // namespace detail::text

/// A table of the values that `$name` stands for in a chain's text. Like a chain, it points at the caller's arrays.
class bindings {
 public:
  /// Binds anything that a stage takes as an argument: a history, token counts, a span, a container, a table,
  /// `per_row(...)`, `on_device(...)`, an array of states, or a number. `name` is an identifier, without its `$`, whose
  /// case does not matter. Throws `usage_error` if it is not, or if it is bound already.
  template <class Value = history>
  bindings& bind(std::string_view name, Value&& value) {
    namespace text = detail::text;
    static_assert(text::bindable<Value>,
                  "no stage takes this as an argument: a list needs a size and must not be a temporary container, and "
                  "a parameter in memory needs per_row or on_device");
    if (!text::is_name(name)) {
      detail::refuse("bind: name is ", text::in_quotes(name), "; it must be 1 to ", text::max_name,
                     " letters, digits or underscores, and not start with a digit");
    }
    if (text::find_named(entries_, name) != nullptr) detail::refuse("bind: $", name, " is bound already");
    add(name, value, text::forms_of<Value>());
    return *this;
  }

 private:
  friend struct detail::text::binding_access;

  template <class Value, class... Forms>
  void add(std::string_view name, Value& value, detail::type_set<Forms...> /*forms*/) {
    (entries_.push_back(detail::text::binding::of<Forms>(name, value)), ...);
  }

  std::vector<detail::text::binding> entries_;
};

namespace detail::text {

struct binding_access {
  template <class Bindings>
  static auto& entries(Bindings& names) {
    return names.entries_;
  }
};

}  // namespace detail::text
}  // namespace llmkit
