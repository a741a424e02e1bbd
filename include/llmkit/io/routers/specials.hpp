// Reads the keys that one family of models alone has. Each takes a router that its rule has otherwise filled in.
#pragma once

#include <algorithm>
#include <cstddef>
#include <llmkit/io/routers/keys.hpp>
#include <llmkit/io/routers/layers.hpp>
#include <string>

namespace llmkit::detail::router_specials {

inline void cohere2(const json_value& model, router_config& router) {
  const json_value strategy = model["shared_expert_combination_strategy"];
  if (router.shared_experts == 0 || strategy.equals("sum")) return;
  if (strategy.given() && !strategy.equals("average")) strategy.expected("sum or average");
  router.scale = router.shared_weight = 0.5f;
}

inline void dbrx(const json_value& model, router_config& router) {
  const json_value order = member_at(model, "ffn_config.moe_normalize_expert_weights");
  if (order.given() && !order.equals(1)) order.expected("1 or null: no stage divides by a norm other than the sum");
  router.normalize = !order.is_null();
}

inline void deepseek_v2(const json_value& model, router_config& router) {
  if (const json_value method = model["topk_method"]; method.equals("group_limited_greedy")) {
    router.groups = groups_from(model, router.experts, {.groups = 0, .keep = 0, .best = 1});
  } else if (method.given() && !method.equals("greedy")) {
    method.expected("greedy or group_limited_greedy");
  }
}

inline void deepseek_v4(const json_value& model, router_config& router) {
  if (const json_value vision = model["vision_n_layers"]; vision.given() && !vision.equals(0)) {
    vision.expected("0: with vision, image tokens choose their experts by a second bias");
  }
  if (const json_value kinds = model["mlp_layer_types"]; kinds.given()) {
    router.hash_layers =
        layers_whose(kinds, router.layers, [](const json_value& kind) { return kind.equals("hash_moe"); });
  } else {
    const int count = std::min(router.layers > 0 ? router.layers : max_layers, model["num_hash_layers"].whole_or(3, 0));
    router.hash_layers = layers_where(count, [](int /*layer*/) { return true; });
  }
  if (!router.hash_layers.empty()) router.table_tensor = "ffn.gate.tid2eid";
}

inline void ernie(const json_value& model, router_config& router) {
  router.min_sum = not_negative_or(model["moe_norm_min"], 1e-12f);
}

inline void ernie_vl(const json_value& model, router_config& router) {
  ernie(model, router);
  router.has_image_experts = true;
}

inline void gemma4(const json_value& model, router_config& /*router*/) {
  const json_value has_experts = model["enable_moe_block"];
  if (!has_experts.flag_or(false)) has_experts.expected("true: the model is dense, and has no router");
}

/// The shared experts' logits follow the others', and their scores count in the normalising sum.
inline void inkling(const json_value& /*model*/, router_config& router) {
  router.experts += router.shared_experts;
  router.k += router.shared_experts;
}

inline void jamba(const json_value& model, router_config& router) {
  const int period = model["expert_layer_period"].whole_or(2, 1);
  const int offset = model["expert_layer_offset"].whole_or(1, 0, period - 1);
  router.dense_layers = layers_where(router.layers, [&](int layer) { return layer % period != offset; });
}

inline void laguna(const json_value& model, router_config& router) {
  router.logit_cap = std::max(finite_or(model["moe_router_logit_softcapping"], 0), 0.0f);
}

inline void longcat(const json_value& model, router_config& router) {
  router.identity_experts = count_or(model["zero_expert_num"], 256, max_width);
  router.experts += router.identity_experts;
}

inline void muse_spark(const json_value& model, router_config& router) {
  router.logit_scale = finite_or(model["output_multiplier"], 0.1767766952966369f);
}

/// Each of its layers is one mixer: Mamba, attention, a dense MLP or the experts.
inline void nemotron(const json_value& model, router_config& router) {
  if (const json_value kinds = one_of(model, {"layers_block_type", "layer_types"}); kinds.given()) {
    router.dense_layers = layers_whose(kinds, 0, [](const json_value& kind) { return kind.as_string() != "moe"; });
    router.layers = static_cast<int>(kinds.size());
  } else if (const json_value pattern = model["hybrid_override_pattern"]; pattern.given()) {
    const std::string letters = pattern.as_string();
    if (letters.size() > max_layers) pattern.expected("at most ", max_layers, " letters");
    router.layers = static_cast<int>(letters.size());
    router.dense_layers =
        layers_where(router.layers, [&](int layer) { return letters[static_cast<std::size_t>(layer)] != 'E'; });
  }
}

inline void phimoe(const json_value& model, router_config& router) {
  if (router.k != 2) model["num_experts_per_tok"].expected("2: the sparse mixer always picks two");
  router.jitter = not_negative_or(model["router_jitter_noise"], router.jitter);
}

/// Its config has Qwen's keys for dense layers, but its model ignores them.
inline void qwen_talker(const json_value& /*model*/, router_config& router) { router.dense_layers.clear(); }

inline void zaya(const json_value& /*model*/, router_config& router) {
  router.skip_experts = 1;
  router.experts += router.skip_experts;
}

}  // namespace llmkit::detail::router_specials
