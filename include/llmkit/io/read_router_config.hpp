// Reads the router from a config.json. The keys alone do not define it: the rest follows from `model_type`.
#pragma once

#include <algorithm>
#include <filesystem>
#include <llmkit/core/limits.hpp>
#include <llmkit/io/json.hpp>
#include <llmkit/io/read_file.hpp>
#include <llmkit/io/router_config.hpp>
#include <llmkit/io/routers/families.hpp>
#include <llmkit/io/routers/keys.hpp>
#include <llmkit/io/routers/layers.hpp>
#include <string>
#include <string_view>

namespace llmkit {
namespace detail {

/// The part of a multimodal model's config that describes its language model.
inline json_value language_model_in(const json_value& config) {
  for (const char* name : {"text_config", "thinker_config", "language_config", "llm_config"}) {
    if (config[name].given()) return language_model_in(config[name]);
  }
  return config;
}

/// By the whole model's type, or else by that of the language model inside it. It notes that type in `router`.
inline router_rule rule_of(const json_value& root, const json_value& model, router_config& router) {
  for (const json_value& type : {root["model_type"], model["model_type"]}) {
    if (!type.is_string()) continue;
    router.model_type = type.as_string();
    for (const auto& [name, rule] : router_families::known) {
      if (router.model_type == name || router.model_type == std::string(name) + "_text") return rule;
    }
    for (const auto& [name, reason] : router_families::refused) {
      if (router.model_type == name) refuse_file(root.file(), "the router of ", name, " cannot be read: ", reason);
    }
  }
  root["model_type"].expected("one whose router is known; docs/model_routers.md lists them");
}

/// Transformers ignores a key where the type settles it. But a model that brings its own code may mean it, and would be
/// routed wrongly. `must_be` completes "it must be ...".
template <class T, class Read, class... Pieces>
T settle(const setting<T>& asked, const json_value& written, Read read, const Pieces&... must_be) {
  if (asked.is_fixed && !written.given()) return asked.usual;
  const T value = read(written, asked.usual);
  if (asked.is_fixed && value != asked.usual) written.expected(must_be...);
  return value;
}

inline void read_weighing(const json_value& model, const router_rule& rule, router_config& router) {
  const std::string& type = router.model_type;
  const auto settle_flag = [&](const setting<bool>& flag, const json_value& written) {
    return settle(flag, written, truth_or, flag.usual ? "true" : "false", " for ", type);
  };
  const json_value gate = one_of(model, {rule->gate.key, "scoring_func", "score_func", "score_function",
                                         "moe_router_activation", "moe_router_activation_func"});
  router.gate = settle(rule->gate, gate, gate_or, "the function that ", type, " uses");
  router.gate_after_top_k = rule->gate_after_top_k;
  router.needs_bias = settle_flag(rule->bias, one_of(model, {rule->bias.key, "use_routing_bias", "use_moe_router_bias",
                                                             "moe_router_enable_expert_bias"}));
  router.normalize = settle_flag(
      rule->normalize, one_of(model, {"norm_topk_prob", "moe_renormalize", "route_norm", "norm_expert_weight"}));
  router.epsilon = rule->epsilon;
  const json_value scale = one_of(model, {rule->scale.key, "routed_scaling_factor", "moe_routed_scaling_factor"});
  router.scale = settle(rule->scale, scale, finite_or, rule->scale.usual, " for ", type);
  if (router.needs_bias) router.bias_tensor = rule->bias_tensor;
  router.factor_tensor = rule->factor_tensor;
}

inline int shared_experts_from(const json_value& model, int usual) {
  if (const json_value size = model["shared_intermediate_size"]; size.given()) usual = size.equals(0) ? 0 : 1;
  const json_value count =
      one_of(model, {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts", "num_shared_expert"});
  return count_or(same_for_all_layers(count), usual, max_top);
}

/// For a type that chooses no groups. With `topk_method` greedy, a file says itself that its groups mean nothing.
inline void require_no_groups(const json_value& model, const router_config& router) {
  const json_value groups = groups_key(model);
  const json_value kept = model["topk_group"];
  if (groups.given() && kept.given() && !kept.agrees_with(groups) && !model["topk_method"].equals("greedy")) {
    kept.expected("the number of groups, since ", router.model_type, " chooses among all experts");
  }
}

/// Transformers lets `per_layer_config` give a layer other values.
inline void require_layers_alike(const json_value& model) {
  const json_value overrides = model["per_layer_config"];
  if (!overrides.is_object()) return;
  for (const std::string& layer : overrides.keys()) {
    for (const std::string& name : overrides[layer].keys()) {
      const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
      if (has("experts") || has("topk") || has("top_k") || has("rout")) {
        overrides[layer][name].expected("left out: the layers must route alike");
      }
    }
  }
}

/// Where that gives the same weights, which is less work.
inline void gate_the_chosen_alone(router_config& router) {
  if (router.needs_bias || router.groups.keep != router.groups.groups) return;
  if (router.gate == gate_function::sigmoid) router.gate_after_top_k = true;
  if (router.gate == gate_function::softmax && router.normalize) {
    // To normalise the best of a softmax is to take the softmax of the best.
    router.gate_after_top_k = true;
    router.normalize = false;
  }
}

inline router_config router_config_from(const json_value& root) {
  const json_value model = language_model_in(root);
  router_config router;
  const router_rule rule = rule_of(root, model, router);
  require_layers_alike(model);

  const json_value experts =
      one_of(model, {rule->experts_key, "n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"});
  if (!experts.given()) {
    refuse_file(model.file(), "it must give the number of experts as ",
                rule->experts_key.empty() ? "n_routed_experts, num_local_experts or num_experts" : rule->experts_key,
                "; a dense model has no router");
  }
  const json_value k = same_for_all_layers(
      one_of(model, {rule->k_key, "num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_top_k"}));
  router.experts = same_for_all_layers(experts).as_whole(1, max_width);
  router.k = k.as_whole(1, max_top);
  if (rule->groups) router.groups = groups_from(model, router.experts, *rule->groups);
  read_weighing(model, rule, router);
  router.shared_experts = shared_experts_from(model, rule->shared);
  router.shared_weighted_by = rule->shared_weighted_by;
  router.layers = layers_from(model);
  router.dense_layers = dense_layers_from(model, router.layers, rule->dense);
  if (rule->read_rest != nullptr) rule->read_rest(model, router);
  if (!rule->groups && router.groups.groups == 1) require_no_groups(model, router);

  // The family may have added to either.
  if (router.experts > max_width) experts.expected("at most ", max_width, ", with those that the gate adds");
  const int most = std::min(router.experts / router.groups.groups * router.groups.keep, max_top);
  if (router.k > most) k.expected("a whole number from 1 to ", most - (router.k - k.as_whole<int>()));

  gate_the_chosen_alone(router);
  return router;
}

}  // namespace detail

/// Reads a file, or a folder's config.json. Throws `file_error`, also for a model whose router is not known.
inline router_config read_router_config(const std::filesystem::path& path) {
  return detail::router_config_from(detail::read_json(detail::is_folder(path) ? path / "config.json" : path));
}

/// Reads the router from the text of a file that is called `name`.
inline router_config parse_router_config(std::string_view text, std::string_view name = "config.json") {
  return detail::router_config_from(detail::parse_json(text, name));
}

}  // namespace llmkit
