// Reads the router from a config.json. The keys alone do not define it: the rest follows from `model_type`.
#pragma once

#include <algorithm>
#include <filesystem>
#include <llmkit/core/limits.hpp>
#include <llmkit/io/json.hpp>
#include <llmkit/io/read_file.hpp>
#include <llmkit/io/router_config.hpp>
#include <llmkit/io/router_families.hpp>
#include <string>
#include <string_view>

namespace llmkit {
namespace detail {

/// Models name it in three ways, and Transformers takes them for one another.
inline int experts_from(const json_value& model) {
  for (const char* name : {"n_routed_experts", "num_local_experts", "num_experts"}) {
    if (model[name].given()) return model[name].as_whole(1, max_width);
  }
  refuse_file(model.file(), "it must give the number of experts as n_routed_experts, num_local_experts or num_experts");
}

/// By the whole model's type, or else by that of the language model inside it.
inline const routed_model& routed_model_of(const json_value& root, const json_value& model) {
  for (const json_value& type : {root["model_type"], model["model_type"]}) {
    for (const routed_model& known : routed_models) {
      if (type.equals(known.type)) return known;
    }
  }
  std::string types;
  for (const routed_model& known : routed_models) types += text_of(types.empty() ? "" : ", ", known.type);
  root["model_type"].expected("one whose router is known: ", types);
}

/// Transformers ignores these keys where the type settles them. But a model that brings its own code may mean them, and
/// would be routed wrongly.
inline void require_no_contradiction(const json_value& model, const router_config& router) {
  if (const json_value gate = model["scoring_func"]; gate_from(gate, router.gate) != router.gate) {
    gate.expected("the function that ", router.model_type, " uses");
  }
  if (scale_from(model, router.scale) != router.scale) {
    model["routed_scaling_factor"].expected(router.scale, " for ", router.model_type);
  }
  const auto require_flag = [&](const char* name, bool of_type) {
    if (model[name].flag_or(of_type) != of_type)
      model[name].expected(of_type ? "true" : "false", " for ", router.model_type);
  };
  require_flag("norm_topk_prob",
               router.normalize || (router.gate_after_top_k && router.gate == gate_function::softmax));
  require_flag("use_routing_bias", router.needs_bias);
}

inline router_config router_config_from(const json_value& root) {
  const json_value model = root["text_config"].given() ? root["text_config"] : root;
  const routed_model& known = routed_model_of(root, model);
  router_config router{.model_type = std::string(known.type), .experts = experts_from(model)};
  known.read(model, router);
  require_no_contradiction(model, router);
  const int in_kept_groups = router.experts / router.groups.groups * router.groups.keep;
  router.k = model["num_experts_per_tok"].as_whole(1, std::min(in_kept_groups, max_top));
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
