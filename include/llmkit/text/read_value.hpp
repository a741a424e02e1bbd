// Reads the value of one argument: a literal, a list or a `$name`.
#pragma once

#include <cstddef>
#include <llmkit/text/argument_types.hpp>
#include <llmkit/text/bindings.hpp>
#include <llmkit/text/names.hpp>
#include <llmkit/text/read_list.hpp>
#include <llmkit/text/read_literal.hpp>
#include <llmkit/text/scanner.hpp>
#include <string>
#include <string_view>

namespace llmkit::detail::text {

/// The memory that a text's arguments may point at.
struct text_scope {
  const bindings& names;
  literal_lists* lists = nullptr;  ///< Null if nothing would own them.
};

/// Reads what follows the `$` at `position`.
template <class T>
T read_bound(scanner& in, std::size_t position, const bindings& names, std::string_view role) {
  if (in.next_word().text.empty()) in.expected("a name after '$'");
  const std::string_view name = in.take_word().text;
  const auto& entries = binding_access::entries(names);
  const std::string wanted = description_of<T>();
  for (const binding& entry : entries) {
    if (same_name(entry.name, name) && entry.type == wanted) return entry.as<T>();
  }
  if (const binding* other = find_named(entries, name)) {
    const bool lacks_per_row = is_param<T> && other->type.starts_with("a list");
    refuse_at(position, "$", other->name, " is ", other->type, ", but ", role, " needs ", wanted,
              lacks_per_row ? "; bind per_row(array) for a value a row" : "");
  }
  if (entries.empty()) refuse_at(position, "nothing is bound to ", in_quotes(name), ", or to any other name");
  const std::string_view nearest = nearest_name(entries, name);
  refuse_at(position, "nothing is bound to ", in_quotes(name), nearest.empty() ? "" : "; the nearest name is $",
            nearest);
}

/// `role` names the argument for messages.
template <class T>
T read_value(scanner& in, const text_scope& scope, std::string_view role) {
  const std::size_t position = in.position();
  if (in.take('$')) return read_bound<T>(in, position, scope.names, role);
  if constexpr (is_list<T>) {
    if (!in.take('['))
      in.expected(scope.lists != nullptr ? "'[' or " : "", "the $name of ", description_of<T>(), " for ", role);
    if (scope.lists == nullptr) {
      refuse_at(position, "nothing would own this list; give ", role,
                " as a $name, or read the text with parsed_chain");
    }
    return read_list<inner_t<T>>(in, *scope.lists, role);
  } else if constexpr (in_memory<T>) {
    in.expected("the $name of ", description_of<T>(), " for ", role);
  } else {
    return read_literal<inner_t<T>>(in, role);
  }
}

}  // namespace llmkit::detail::text
