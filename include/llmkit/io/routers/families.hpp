// The router of each `model_type`, with Transformers' values for the keys that a config leaves out.
#pragma once

#include <array>
#include <llmkit/io/routers/rule.hpp>
#include <llmkit/io/routers/specials.hpp>
#include <string_view>

namespace llmkit::detail::router_families {

namespace special = router_specials;

inline constexpr std::string_view usual_bias = "mlp.gate.e_score_correction_bias";

inline constexpr router_rule softmax_gate(gate_function::softmax);
inline constexpr router_rule sigmoid_gate(gate_function::sigmoid);

inline constexpr router_rule mixtral = softmax_gate.normalized();
inline constexpr router_rule qwen = softmax_gate.normalize(false);
inline constexpr router_rule qwen_next = qwen.normalize(true).shared(1, shared_weighting::own_gate);
inline constexpr router_rule gemma = mixtral.keys("", "top_k_experts").factors("router.per_expert_scale").shared(1);
inline constexpr router_rule v2 = softmax_gate.scale(1).shared(2).then(special::deepseek_v2);
inline constexpr router_rule mistral = mixtral.groups({}).scale(1).shared(1);
inline constexpr router_rule ernie =
    mixtral.keys("", "moe_k").bias("mlp.moe_statics.e_score_correction_bias").shared(2);
inline constexpr router_rule biased = sigmoid_gate.bias(usual_bias).normalized();
inline constexpr router_rule glm = biased.groups({}).normalize(true).scale(1).shared(1).dense(1);
inline constexpr router_rule v3 = glm.groups({8, 4}).scale(2.5f).dense(3);
inline constexpr router_rule sarvam = glm.scale(2.5f).bias("mlp.gate.expert_bias");
inline constexpr router_rule minimax = biased.bias("block_sparse_moe.e_score_correction_bias");
inline constexpr router_rule inkling = biased.bias("mlp.gate.bias").scale(8, "route_scale");
inline constexpr router_rule kolibri =
    sigmoid_gate.after_top_k().bias("moe.router.expert_bias").normalize(false).shared(1);
inline constexpr router_rule v4 = router_rule(gate_function::sqrt_softplus).gate_by_key().normalized().scale(1.5f);

struct family {
  std::string_view type;  ///< It stands for the type with "_text" after it too.
  router_rule rule;
};

// clang-format off
inline constexpr auto known = std::to_array<family>({
    {"afmoe", biased.bias("mlp.expert_bias").scale(1, "route_scale").shared(2).dense(1, "num_dense_layers")},
    {"aria", mixtral.shared(2)},
    {"axk1", v3.dense(1)},
    {"axk2", glm.groups(group_choice{.zero_rejected = true}).scale(2.5f)},
    {"bailing_hybrid", v3.bias("mlp.gate.expert_bias").dense(2)},
    {"beam", v3.shared(0)},
    {"cohere2_moe", softmax_gate.gate_by_key("expert_selection_fn").after_top_k().normalize(true).then(special::cohere2)},
    {"dbrx", mixtral.keys("ffn_config.moe_num_experts", "ffn_config.moe_top_k").then(special::dbrx)},
    {"deepseek_ocr2", v2},
    {"deepseek_v2", v2},
    {"deepseek_v3", v3},
    {"deepseek_v32", v3},
    {"deepseek_v4", v4.bias("ffn.gate.bias").shared(1).then(special::deepseek_v4)},
    {"diffusion_gemma", gemma},
    {"dots1", glm.normalize(false).shared(0).dense(0)},
    {"dots3_note", glm},
    {"ergo", biased.bias("feed_forward.router_bias").scale(2.8284271f).shared(1).dense(1, "num_dense_blocks")},
    {"ernie4_5_moe", ernie.dense(1, "moe_layer_start_index").then(special::ernie)},
    {"ernie4_5_vl_moe", ernie.dense(1).then(special::ernie_vl)},
    {"exaone_moe", glm.bias("mlp.e_score_correction_bias").scale(2.5f)},
    {"flex_olmo", qwen},
    {"flint", sigmoid_gate.normalize(true).shared(1).dense(2)},
    {"gemma4", gemma.then(special::gemma4)},
    {"glm4_moe", glm},
    {"glm4_moe_lite", glm.scale(1.8f)},
    {"glm4v_moe", glm},
    {"glm5_next", v3.groups({})},
    {"glm_moe_dsa", v3.groups({})},
    {"gpt_oss", mixtral},
    {"granitemoe", mixtral},
    {"granitemoe_swa", mixtral},
    {"granitemoehybrid", mixtral.shared(1)},
    {"granitemoeshared", mixtral},
    {"hunyuan_v1_moe", mixtral.shared(1)},
    {"hy_v3", biased.bias("mlp.expert_bias").scale(2.826f, "router_scaling_factor").shared(1).dense(1)},
    {"hy_v4", glm.scale(2.827f)},
    {"hy_v4_vl", glm.scale(2.827f)},
    {"inkling", inkling.factors("mlp.gate.global_scale").epsilon(0).shared(2, shared_weighting::router).dense(0, "dense_mlp_idx").then(special::inkling)},
    {"inkling2", inkling.gate_by_key()},
    {"inkling2_loop", inkling.gate_by_key()},
    {"jamba", softmax_gate.then(special::jamba)},
    {"jetmoe", mixtral},
    {"kimi_k2", v3},
    {"kimi_linear", glm.bias("block_sparse_moe.gate.e_score_correction_bias").scale(2.446f)},
    {"kolibri1", kolibri},
    {"kolibri1_1", kolibri.dense(2)},
    {"laguna", biased.bias("mlp.experts.e_score_correction_bias").scale(1).shared(1).dense(1).then(special::laguna)},
    {"lara_mini", qwen.normalize(true).shared(1)},
    {"lfm2_moe", sigmoid_gate.bias("feed_forward.expert_bias").bias_by_key("use_expert_bias").normalize(true).epsilon(1e-6f).scale(1).dense(2, "num_dense_layers")},
    {"llama4", sigmoid_gate.shared(1)},
    {"longcat_flash", softmax_gate.bias("mlp.router.e_score_correction_bias").scale(6).then(special::longcat)},
    {"mellum", qwen.normalize(true)},
    {"mimo_v2_flash", glm.shared(0)},
    {"minicpm5_moe", glm.scale(3.66f)},
    {"minimax", mixtral},
    {"minimax_m2", minimax},
    {"minimax_m3_vl", minimax.scale(2).shared(1)},
    {"mistral4", mistral.normalize(true)},
    {"mistral_large4", mistral.dense(1)},
    {"mixtral", mixtral},
    {"muse_spark", biased.epsilon(1e-15f).scale(1).then(special::muse_spark)},
    {"nemotron_h", glm.bias("mixer.gate.e_score_correction_bias").dense(0).then(special::nemotron)},
    {"olmoe", qwen},
    {"openai_privacy_filter", mixtral},  // its router divides by k, and its block multiplies by k
    {"param2moe", sarvam.shared(2)},
    {"phimoe", router_rule(gate_function::sparse_mixer).then(special::phimoe)},
    {"qwen2_moe", qwen_next.normalize(false)},
    {"qwen3_5_moe", qwen_next.normalized()},
    {"qwen3_moe", qwen},
    {"qwen3_next", qwen_next},
    {"qwen3_omni_moe", qwen.normalize(true)},
    {"qwen3_omni_moe_talker", qwen_next.normalize(false).then(special::qwen_talker)},
    {"qwen3_vl_moe", mixtral},
    {"qwen4_exp", qwen_next},
    {"qwen4_moe", qwen_next},
    {"sarvam_mla", glm.scale(2.5f)},
    {"sarvam_moe", sarvam},
    {"solar_open", glm.dense(0)},
    {"step3p5", biased.bias("moe.router_bias").scale(1, "moe_router_scaling_factor").shared(1).dense(3)},
    {"unlimited_ocr", v2.dense(1)},
    {"zaya", softmax_gate.bias("mlp.gate.balancing_biases").then(special::zaya)},
});
// clang-format on

struct refusal {
  std::string_view type;
  std::string_view reason;
};

/// The mixtures of experts that no one chain routes.
inline constexpr auto refused = std::to_array<refusal>({
    {"doge", "it finds its experts by product keys, from two rows of logits"},
    {"dots3_note_vision_encoder", "its number of experts differs from layer to layer"},
    {"nllb-moe", "its experts have a capacity, so a token's choice depends on the other tokens"},
    {"switch_transformers", "its experts have a capacity, so a token's choice depends on the other tokens"},
    {"vitpose", "it has no gate: the caller names the expert"},
    {"vitpose_backbone", "it has no gate: the caller names the expert"},
});

}  // namespace llmkit::detail::router_families
