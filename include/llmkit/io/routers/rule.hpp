// What a `model_type` settles about its router, and what it leaves to the keys of its config.
#pragma once

#include <llmkit/io/json.hpp>
#include <llmkit/io/router_config.hpp>
#include <optional>
#include <string_view>

namespace llmkit::detail {

/// The value for a config that does not give one.
template <class T>
struct setting {
  T usual = {};
  bool is_fixed = true;       ///< Transformers then ignores the key, and a file that gives another value is refused.
  std::string_view key = {};  ///< The family's own name for it, beside those that many families have.
};

/// Reads the keys that one family alone has.
using special_reader = void (*)(const json_value& model, router_config& router);

struct rule_values {
  std::string_view experts_key = {};
  std::string_view k_key = {};
  setting<gate_function> gate = {gate_function::softmax};
  bool gate_after_top_k = false;
  setting<bool> bias = {false};
  std::string_view bias_tensor = {};
  std::string_view factor_tensor = {};
  std::optional<group_choice> groups = {};
  setting<bool> normalize = {false};
  float epsilon = normalize_stage::usual_epsilon;
  setting<float> scale = {1};
  int shared = 0;
  shared_weighting shared_weighted_by = shared_weighting::constant;
  setting<int> dense = {0, false};
  special_reader read_rest = nullptr;
};

/// Each function gives the rule with one thing changed, so that a family is one expression.
class router_rule {
  using values = rule_values;

  // It comes first, since clang evaluates no template that is defined after its use.
  template <class T>
  [[nodiscard]] constexpr router_rule with(T values::* member, const T& value) const {
    router_rule changed = *this;
    changed.values_.*member = value;
    return changed;
  }

  values values_;

 public:
  constexpr explicit router_rule(gate_function function) { values_.gate.usual = function; }

  constexpr const values* operator->() const { return &values_; }

  /// Its own names for the number of experts and for `k`. A dot leads into a nested object.
  [[nodiscard]] constexpr router_rule keys(std::string_view experts, std::string_view k) const {
    return with(&values::experts_key, experts).with(&values::k_key, k);
  }

  [[nodiscard]] constexpr router_rule gate_by_key(std::string_view name = {}) const {
    return with(&values::gate, {values_.gate.usual, false, name});
  }
  [[nodiscard]] constexpr router_rule after_top_k() const { return with(&values::gate_after_top_k, true); }

  [[nodiscard]] constexpr router_rule bias(std::string_view tensor) const {
    return with(&values::bias, {true}).with(&values::bias_tensor, tensor);
  }
  [[nodiscard]] constexpr router_rule bias_by_key(std::string_view name) const {
    return with(&values::bias, {true, false, name});
  }
  [[nodiscard]] constexpr router_rule factors(std::string_view tensor) const {
    return with(&values::factor_tensor, tensor);
  }
  [[nodiscard]] constexpr router_rule groups(group_choice usual) const { return with(&values::groups, {usual}); }

  [[nodiscard]] constexpr router_rule normalized() const { return with(&values::normalize, {true}); }
  [[nodiscard]] constexpr router_rule normalize(bool usual) const { return with(&values::normalize, {usual, false}); }
  [[nodiscard]] constexpr router_rule epsilon(float added) const { return with(&values::epsilon, added); }
  [[nodiscard]] constexpr router_rule scale(float usual, std::string_view name = {}) const {
    return with(&values::scale, {usual, false, name});
  }

  [[nodiscard]] constexpr router_rule shared(int usual, shared_weighting by = shared_weighting::constant) const {
    return with(&values::shared, usual).with(&values::shared_weighted_by, by);
  }

  /// So many layers come before the first that has a router.
  [[nodiscard]] constexpr router_rule dense(int usual, std::string_view name = {}) const {
    return with(&values::dense, {usual, false, name});
  }

  [[nodiscard]] constexpr router_rule then(special_reader read) const { return with(&values::read_rest, read); }
};

}  // namespace llmkit::detail
