// Finds and reads the keys of a router, under the names that models give them.
#pragma once

#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <llmkit/core/limits.hpp>
#include <llmkit/io/json.hpp>
#include <llmkit/io/router_config.hpp>
#include <string>
#include <string_view>

namespace llmkit::detail {

/// A dot leads into a nested object.
inline json_value member_at(const json_value& object, std::string_view path) {
  const std::size_t dot = path.find('.');
  json_value member = object[std::string(path.substr(0, dot))];
  return dot == std::string_view::npos || !member.given() ? member : member_at(member, path.substr(dot + 1));
}

/// The one of these synonyms that is given, or else null, or else the first. Those that are given must agree. The
/// first name may be empty, for a family that has none of its own.
inline json_value one_of(const json_value& model, std::initializer_list<std::string_view> names) {
  std::string_view found_name = names.begin()[names.begin()->empty() ? 1 : 0];
  json_value found = member_at(model, found_name);
  for (const std::string_view name : names) {
    if (name.empty()) continue;
    const json_value other = member_at(model, name);
    if (found.given() && other.given() && !other.agrees_with(found)) other.expected("the same as ", found_name);
    if (found.given() || !(other.given() || other.is_null())) continue;
    found = other;
    found_name = name;
  }
  return found;
}

/// Hunyuan gives some numbers as a list, with one for each layer.
inline json_value same_for_all_layers(const json_value& value) {
  if (!value.is_list()) return value;
  for (std::size_t layer = 1; layer < value.size(); ++layer) {
    if (!value.item(layer).agrees_with(value.item(0))) value.item(layer).expected("the same for every layer");
  }
  return value.item(0);
}

inline float finite_or(const json_value& value, float absent) {
  return value.given() ? value.as_float("a finite number", [](float x) { return std::isfinite(x); }) : absent;
}

inline float not_negative_or(const json_value& value, float absent) {
  return value.given() ? value.as_float("0 or more", is_not_negative) : absent;
}

/// As in Python, null is false.
inline bool truth_or(const json_value& value, bool absent) { return !value.is_null() && value.flag_or(absent); }

/// A null is none.
inline int count_or(const json_value& value, int absent, int most) {
  return value.is_null() ? 0 : value.whole_or(absent, 0, most);
}

inline gate_function gate_or(const json_value& name, gate_function absent) {
  if (!name.given()) return absent;
  if (name.equals("softmax")) return gate_function::softmax;
  if (name.equals("sigmoid")) return gate_function::sigmoid;
  if (name.equals("sqrtsoftplus")) return gate_function::sqrt_softplus;
  name.expected("softmax, sigmoid or sqrtsoftplus");
}

inline json_value groups_key(const json_value& model) { return one_of(model, {"n_group", "num_expert_group"}); }

/// `usual` has the values for keys that are missing. Where those do not fit, the keys are required.
inline group_choice groups_from(const json_value& model, int experts, group_choice usual) {
  const json_value groups = groups_key(model);
  usual.groups = groups.whole_or(usual.groups, 1, max_groups);
  if (experts % usual.groups != 0) groups.expected("a divisor of the ", experts, " experts");
  usual.keep = model["topk_group"].whole_or(usual.keep, 1, usual.groups);
  return usual;
}

}  // namespace llmkit::detail
