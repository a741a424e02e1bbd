#include "io/router_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <llmkit/io/read_router_config.hpp>
#include <utility>

#include "reference/listing.hpp"
#include "support/dice.hpp"
#include "support/route_checks.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

stage gate_of(const lk::router_config& config) {
  if (config.gate == lk::gate_function::sigmoid) return sigmoid();
  if (config.gate == lk::gate_function::sqrt_softplus) return sqrt_softplus();
  return config.gate == lk::gate_function::softmax ? softmax() : sparse_mixer(config.jitter);
}

std::vector<stage> stages_of(const lk::router_config& config, const lk::router_tensors& tensors) {
  std::vector<stage> stages{scale(config.logit_scale), softcap(config.logit_cap)};
  if (!config.gate_after_top_k) stages.push_back(gate_of(config));
  stages.push_back(start_choice());
  if (config.needs_bias) stages.push_back(bias(tensors.correction));
  stages.insert(stages.end(), {best_groups(config.groups), top_k(config.k), end_choice()});
  if (config.gate_after_top_k) stages.push_back(gate_of(config));
  if (config.normalize) {
    stages.push_back(config.min_sum ? clamped_normalize(*config.min_sum) : normalize(config.epsilon));
  }
  stages.push_back(scale(config.scale));
  if (!tensors.factors.empty()) stages.push_back(scale_each(tensors.factors));
  return stages;
}

routed route_by(backend& on, const lk::dynamic_chain& chain, const matrix& logits, int k) {
  const test_case batch{.rows = logits};
  stored_case stored(on, batch);
  stored.chain = chain;
  return route(stored, k);
}

}  // namespace

lk::router_config router_of(std::string_view type, int experts, int k, const std::string& more) {
  return lk::parse_router_config(text(R"({"model_type": ")", type, R"(", "n_routed_experts": )", experts,
                                      R"(, "num_experts_per_tok": )", k, more.empty() ? "" : ", ", more, "}"));
}

lk::router_config usual_router_of(std::string_view type, const std::string& more) {
  return router_of(type, 64, 2, text(R"("enable_moe_block": true)", more.empty() ? "" : ", ", more));
}

std::vector<lk::router_config> every_router() {
  std::vector<lk::router_config> routers{
      router_of("axk2", 128, 8, R"("n_group": 8, "topk_group": 2)"),
      router_of("cohere2_moe", 128, 8, R"("expert_selection_fn": "sigmoid", "num_shared_experts": 4)"),
      router_of("dbrx", 16, 4, R"("ffn_config": {"moe_normalize_expert_weights": null})"),
      router_of("deepseek_v2", 160, 6, R"("topk_method": "group_limited_greedy", "n_group": 8, "topk_group": 3)"),
      router_of("ernie4_5_moe", 64, 6, R"("moe_norm_min": 0.5)"),
      router_of("gemma4", 128, 8, R"("enable_moe_block": true)"),
      router_of("inkling2", 384, 8, R"("scoring_func": "sqrtsoftplus")"),
      router_of("kolibri1", 384, 6, R"("norm_topk_prob": true)"),
      router_of("laguna", 256, 8, R"("moe_router_logit_softcapping": 5, "moe_routed_scaling_factor": 2.5)"),
      router_of("lfm2_moe", 32, 4, R"("use_expert_bias": false)"),
      router_of("longcat_flash", 512, 12),
      router_of("mistral4", 128, 4, R"("n_group": 4, "topk_group": 2)"),
      router_of("phimoe", 16, 2, R"("router_jitter_noise": 0.2)"),
  };
  for (const auto& family : lk::detail::router_families::known) routers.push_back(usual_router_of(family.type));
  return routers;
}

lk::router_tensors tensors_for(const lk::router_config& config) {
  dice random = dice_for(1);
  const auto around = [&](double mean, bool is_needed) {
    std::vector<float> values(is_needed ? config.experts : 0);
    std::ranges::generate(values, [&] { return mean + 0.1 * random.normal(); });
    return values;
  };
  return {.correction = around(-0.5, config.needs_bias), .factors = around(1, !config.factor_tensor.empty())};
}

void check_every_router(backend& on, const router_maker& make) {
  dice random = dice_for(0);
  for (const lk::router_config& config : every_router()) {
    const lk::router_tensors tensors = tensors_for(config);
    test_case batch{.rows = matrix(12, std::vector<float>(config.experts)), .chain = stages_of(config, tensors)};
    for (auto& row : batch.rows) std::ranges::generate(row, [&] { return 2 * random.normal(); });
    const lk::model_router router = make(config, tensors);
    const routed got = route_by(on, router.chain(), batch.rows, config.k);
    INFO(config.model_type, ": ", batch);
    for (int row = 0; row < batch.count(); ++row) {
      CHECK(reference::fault_in_listing(batch.expected(row, false), {got.ids[row], got.weights[row], false}) == "");
    }
  }
}

void check_tensors_of_router(backend& on, const router_maker& make) {
  using ids = std::vector<std::vector<std::int64_t>>;
  const matrix logits(2, {3, 2, 1, 0});
  lk::model_router router = make(router_of("mixtral", 4, 2), {});
  {
    lk::model_router first = make(router_of("deepseek_v4", 4, 2), {.table = {0, 1, 3, 2, 1, 3}});
    router = std::move(first);
  }
  arena memory(on);
  const auto token_ids = memory.copy_of<int>({2, 1});
  CHECK(route_by(on, router.chain(token_ids), logits, 2).ids == ids{{1, 3}, {3, 2}});

  router = make(router_of("ernie4_5_vl_moe", 4, 1), {.correction = {0, 1, 0, 0}, .image_correction = {0, 0, 0, 1}});
  CHECK(route_by(on, router.chain(token_ids), logits, 1).ids == ids{{1}, {1}});
  CHECK(route_by(on, router.image_chain(), logits, 1).ids == ids{{3}, {3}});
}

}  // namespace llmkit_test
