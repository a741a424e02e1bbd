// From any chain to text.
#pragma once

#include <concepts>
#include <cstddef>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/stages/row_chains.hpp>
#include <llmkit/text/argument_types.hpp>
#include <llmkit/text/bindings.hpp>
#include <llmkit/text/names.hpp>
#include <string>
#include <string_view>
#include <type_traits>

namespace llmkit {
namespace detail::text {

/// The first name that stands for `value`. If there is none, one is made from `stem` and added.
template <class T>
std::string name_for(const T& value, std::string_view stem, bindings& names) {
  auto& entries = binding_access::entries(names);
  const std::string type = description_of<T>();
  for (const binding& entry : entries) {
    if (entry.type == type && entry.as<T>() == value) return entry.name;
  }
  std::string name(stem);
  for (int number = 2; find_named(entries, name) != nullptr; ++number) name = text_of(stem, "_", number);
  entries.push_back(binding::of(name, value));
  return name;
}

template <class T>
std::string value_text(const T& value, std::string_view stem, bindings& names) {
  if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return number_text(value);
  } else if constexpr (is_param<T>) {
    return value.is_number() ? value_text(value[0], stem, names) : text_of("$", name_for(value, stem, names));
  } else if constexpr (in_memory<T>) {
    const std::string name = name_for(value, stem, names);
    return name.starts_with('[') ? name : text_of("$", name);  // a `parsed_chain` names its lists by their entries
  } else {
    return "...";  // only a user's stage has other types
  }
}

/// Is given to a stage's `arguments`.
struct argument_printer {
  bindings* names = nullptr;
  std::string text = {};
  bool by_name = false;  ///< From the first optional argument on, positions no longer tell.

  template <class T>
  void operator()(const char* name, const T& member) {
    if (!text.empty()) text += ", ";
    if (by_name) text += text_of(name, "=");
    text += value_text(member, name, *names);
  }

  template <class T, class Default>
  void operator()(const char* name, const T& member, const Default& otherwise) {
    by_name = true;
    if constexpr (std::equality_comparable<T>) {
      if (member == static_cast<T>(otherwise)) return;
    }
    (*this)(name, member);
  }
};

/// Without the scopes that it lies in. Those of its template arguments stay.
constexpr std::string_view unqualified(std::string_view type) {
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < type.size(); ++i) {
    if (type[i] == '<' || type[i] == '(') ++depth;
    if (type[i] == '>' || type[i] == ')') --depth;
    if (type[i] == ':' && depth == 0) start = i + 1;
  }
  return type.substr(start);
}

template <class Stage>
concept has_name = requires {
  requires !std::is_member_pointer_v<decltype(&Stage::name)>;
  { Stage::name } -> std::convertible_to<std::string_view>;
};

template <class Stage>
std::string_view name_of() {
  if constexpr (has_name<Stage>) {
    return Stage::name;
  } else {
    return unqualified(type_name<Stage>());
  }
}

/// Takes a copy, because `arguments` also serves the parser and so is not const.
template <class Stage>
std::string stage_text([[maybe_unused]] Stage stage, bindings& names) {
  argument_printer printer{&names};
  if constexpr (std::same_as<Stage, row_chains>) {
    printer("chains", link_traits<Stage>::chains(stage));
  } else if constexpr (requires { stage.arguments(printer); }) {
    stage.arguments(printer);
  } else {
    printer.text = "...";
  }
  return text_of(name_of<Stage>(), "(", printer.text, ")");
}

template <class T>
concept chain_or_stage = is_chain<T> || acts<bound_t<T>>;

}  // namespace detail::text

/// The text form of a chain or a stage. What lies in memory prints as its `$name` in `names`, and is added there under
/// a new name if it has none. So for built-in stages `parse_chain(text, names)` gives an equal chain.
template <detail::text::chain_or_stage Chain>
[[nodiscard]] std::string to_string(const Chain& chain, bindings& names) {
  std::string text;
  detail::link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
    if (!text.empty() && text.back() != '(' && !std::same_as<Stage, detail::choice_end>) text += " | ";
    if constexpr (detail::is_choice_edge<Stage>) {
      text += std::same_as<Stage, detail::choice_start> ? "choose_by(" : ")";
    } else {
      text += detail::text::stage_text(stage, names);
    }
  });
  return text;
}

/// Prints a chain without keeping the names that it makes up for unbound arrays.
template <detail::text::chain_or_stage Chain, std::same_as<bindings> Bindings = bindings>
[[nodiscard]] std::string to_string(const Chain& chain, const Bindings& names = {}) {
  Bindings copy = names;
  return llmkit::to_string(chain, copy);
}

}  // namespace llmkit
