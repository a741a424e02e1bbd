// The routers of published models. Each is a plain chain: copy its line to change a number.
#pragma once

#include <llmkit/stages/choosing.hpp>
#include <llmkit/stages/gating.hpp>
#include <llmkit/stages/sparse_mixer.hpp>
#include <llmkit/stages/truncation.hpp>

namespace llmkit::routers {

struct deepseek_v3_options {
  bool zero_rejected = false;  ///< As InfiniCore and older Transformers do; see `group_choice`.
};

/// DeepSeek-V3, V3.2 and R1, with 256 experts. `correction` is the checkpoint's `e_score_correction_bias`.
LLMKIT_HOST_DEVICE constexpr auto deepseek_v3(const bias_values& correction, deepseek_v3_options options = {}) {
  const auto groups = top_groups({.groups = 8, .keep = 4, .best = 2, .zero_rejected = options.zero_rejected});
  return sigmoid() | choose_by(bias(correction) | groups | top_k(8)) | normalize() | scale(2.5f);
}

/// DeepSeek-V2, with 160 experts.
LLMKIT_HOST_DEVICE constexpr auto deepseek_v2() {
  return softmax() | top_groups({.groups = 8, .keep = 3, .best = 1}) | top_k(6) | scale(16);
}

/// DeepSeek-V4-Flash, with 256 experts. `correction` is the checkpoint's `ffn.gate.bias`.
LLMKIT_HOST_DEVICE constexpr auto deepseek_v4(const bias_values& correction) {
  return sqrt_softplus() | choose_by(bias(correction) | top_k(6)) | normalize() | scale(1.5f);
}

/// Its first layers, whose experts are `per_row(table, token_ids)`. A token outside the table takes its best six.
LLMKIT_HOST_DEVICE constexpr auto deepseek_v4_by_table(const id_list& experts) {
  return sqrt_softplus() | choose_by(pick(experts) | top_k(6)) | normalize() | scale(1.5f);
}

/// Kimi K2, with 384 experts.
LLMKIT_HOST_DEVICE constexpr auto kimi_k2(const bias_values& correction) {
  return sigmoid() | choose_by(bias(correction) | top_k(8)) | normalize() | scale(2.827f);
}

/// GLM-4.5, with 160 experts.
LLMKIT_HOST_DEVICE constexpr auto glm_4_5(const bias_values& correction) {
  return sigmoid() | choose_by(bias(correction) | top_k(8)) | normalize() | scale(2.5f);
}

/// Qwen3-MoE, with 128 experts. To normalise the best of a softmax is to take the softmax of the best.
LLMKIT_HOST_DEVICE constexpr auto qwen3_moe() { return top_k(8) | softmax(); }

/// Mixtral, with 8 experts.
LLMKIT_HOST_DEVICE constexpr auto mixtral() { return top_k(2) | softmax(); }

/// gpt-oss, with 32 or 128 experts.
LLMKIT_HOST_DEVICE constexpr auto gpt_oss() { return top_k(4) | softmax(); }

/// Llama 4, with 16 or 128 experts.
LLMKIT_HOST_DEVICE constexpr auto llama4() { return top_k(1) | sigmoid(); }

/// Gemma 4, with 128 experts. `factors` is the checkpoint's `per_expert_scale`. The experts are listed by their logits.
LLMKIT_HOST_DEVICE constexpr auto gemma4(const bias_values& factors) {
  return choose_by(top_k(8)) | softmax() | scale_each(factors);
}

/// ERNIE-4.5-21B, with 64 experts.
LLMKIT_HOST_DEVICE constexpr auto ernie_4_5(const bias_values& correction) {
  return softmax() | choose_by(bias(correction) | top_k(6)) | clamped_normalize(1e-12f);
}

/// Phi-3.5-MoE, with 16 experts.
LLMKIT_HOST_DEVICE constexpr auto phimoe() { return sparse_mixer(0.01f) | top_k(2); }

}  // namespace llmkit::routers
