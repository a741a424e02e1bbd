#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <llmkit/io/read_router_config.hpp>
#include <llmkit/routing.hpp>
#include <llmkit/text.hpp>
#include <string>
#include <vector>

#include "backend/stored_matrix.hpp"
#include "io/bad_file.hpp"
#include "io/router_checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

constexpr std::array<float, 512> correction{};

lk::dynamic_chain chain_of(const lk::router_config& router) {
  if (!router.factor_tensor.empty()) return router.chain({}, correction);
  return router.needs_bias ? router.chain(correction) : router.chain();
}

std::string text_of(const lk::router_config& router) { return lk::to_string(chain_of(router)); }

TEST_CASE("a published model's numbers give its preset") {
  const std::string v2 = R"("topk_method": "group_limited_greedy", "n_group": 8, "topk_group": 3,
                            "routed_scaling_factor": 16.0)";
  const std::string k2 = R"("n_group": 1, "topk_group": 1, "routed_scaling_factor": 2.827, "scoring_func": "sigmoid")";
  CHECK(text_of(router_of("deepseek_v2", 160, 6, v2)) == lk::to_string(lk::routers::deepseek_v2()));
  CHECK(text_of(router_of("deepseek_v3", 256, 8)) == lk::to_string(lk::routers::deepseek_v3(correction)));
  CHECK(text_of(router_of("deepseek_v32", 256, 8)) == lk::to_string(lk::routers::deepseek_v3(correction)));
  CHECK(text_of(router_of("deepseek_v4", 256, 6)) == lk::to_string(lk::routers::deepseek_v4(correction)));
  CHECK(text_of(router_of("kimi_k2", 384, 8, k2)) == lk::to_string(lk::routers::kimi_k2(correction)));
  CHECK(text_of(router_of("glm4_moe", 160, 8, R"("routed_scaling_factor": 2.5)")) ==
        lk::to_string(lk::routers::glm_4_5(correction)));
  CHECK(text_of(router_of("glm_moe_dsa", 256, 8)) == lk::to_string(lk::routers::glm_4_5(correction)));
  CHECK(text_of(router_of("qwen3_moe", 128, 8, R"("norm_topk_prob": true)")) ==
        lk::to_string(lk::routers::qwen3_moe()));
  CHECK(text_of(router_of("qwen3_5_moe", 256, 8)) == lk::to_string(lk::routers::qwen3_moe()));
  CHECK(text_of(router_of("mixtral", 8, 2)) == lk::to_string(lk::routers::mixtral()));
  CHECK(text_of(router_of("gpt_oss", 32, 4)) == lk::to_string(lk::routers::gpt_oss()));
  CHECK(text_of(router_of("llama4", 16, 1)) == lk::to_string(lk::routers::llama4()));
  CHECK(text_of(router_of("gemma4", 128, 8, R"("enable_moe_block": true)")) ==
        lk::to_string(lk::routers::gemma4(correction)));
  CHECK(text_of(router_of("ernie4_5_moe", 64, 6)) == lk::to_string(lk::routers::ernie_4_5(correction)));
  CHECK(text_of(router_of("phimoe", 16, 2)) == lk::to_string(lk::routers::phimoe()));
}

TEST_CASE("routers that have no preset") {
  const std::string biased = "sigmoid() | choose_by(bias($values) | top_k(2))";
  CHECK(text_of(router_of("minimax_m2", 8, 2)) == biased + " | normalize()");
  CHECK(text_of(router_of("nemotron_h", 8, 2, R"("norm_topk_prob": false, "n_groups": 4)")) == biased);
  CHECK(text_of(router_of("deepseek_v4", 8, 2, R"("scoring_func": "sigmoid")")) ==
        biased + " | normalize() | scale(1.5)");
  CHECK(text_of(router_of("qwen3_moe", 8, 2)) == "softmax() | top_k(2)");
  CHECK(text_of(router_of("deepseek_v2", 8, 2, R"("topk_method": "greedy", "n_group": 3)")) == "softmax() | top_k(2)");
}

TEST_CASE("the language model may lie in text_config, under a type of its own") {
  const auto nested = [](const char* outer, const char* inner, int k) {
    return lk::parse_router_config(text(R"({"num_experts": 99, "model_type": ")", outer, R"(", "text_config": {)",
                                        R"("num_local_experts": 16.0, "model_type": ")", inner,
                                        R"(", "num_experts_per_tok": )", k, "}}"));
  };
  const lk::router_config router = nested("llama4", "other", 3);
  CHECK(router.model_type == "llama4");
  CHECK(router.experts == 16);
  CHECK(router.k == 3);
  CHECK(nested("with_vision", "kimi_k2", 3).model_type == "kimi_k2");
  CHECK_BAD_FILE("config.json: text_config.num_experts_per_tok is 0", nested("llama4", "llama4_text", 0));
  CHECK_BAD_FILE(R"(model_type is "with_vision")", nested("with_vision", "other", 3));
}

TEST_CASE("hash layers take their experts from a table") {
  const auto hashed = [](const std::string& more) { return router_of("deepseek_v4", 256, 6, more).hash_layers; };
  CHECK(hashed("") == std::vector{0, 1, 2});
  CHECK(hashed(R"("num_hash_layers": 0)").empty());
  CHECK(hashed(R"("num_hash_layers": 2147483647, "num_hidden_layers": 2)") == std::vector{0, 1});
  CHECK(hashed(R"("num_hash_layers": 2147483647, "num_hidden_layers": 65536)").size() == 65536);
  CHECK_BAD_FILE("num_hidden_layers is 65537", hashed(R"("num_hidden_layers": 65537)"));
  CHECK(hashed(R"("num_hash_layers": 1, "mlp_layer_types": ["moe", "hash_moe", "moe"])") == std::vector{1});

  const std::array chosen{5, 4, 3, 2, 1, 0};
  CHECK(lk::to_string(router_of("deepseek_v4", 256, 6).chain_by_table(chosen)) ==
        lk::to_string(lk::routers::deepseek_v4_by_table(chosen)));
  CHECK_REFUSED("mixtral has no hash layers", lk::chain(router_of("mixtral", 8, 2).chain_by_table(chosen)));
}

TEST_CASE("a bias is given exactly where the model has one") {
  const lk::router_config router = router_of("minimax_m2", 8, 2);
  const std::vector<float> none;
  CHECK_REFUSED("minimax_m2 needs its correction bias, from block_sparse_moe.e_score_correction_bias",
                lk::chain(router.chain()));
  CHECK_REFUSED("minimax_m2 needs its correction bias, from block_sparse_moe.e_score_correction_bias",
                lk::chain(router.chain(none)));
  CHECK_REFUSED("gpt_oss takes no correction bias", lk::chain(router_of("gpt_oss", 8, 2).chain(correction)));
  CHECK_REFUSED("needs its factors, from router.per_expert_scale", lk::chain(usual_router_of("gemma4").chain()));
  CHECK_REFUSED("minimax_m2 takes no factors", lk::chain(router.chain(correction, correction)));
  CHECK(router.chain(correction.data()).size() == router.chain(correction).size());
}

TEST_CASE("nothing is guessed") {
  CHECK_BAD_FILE(
      R"(config.json: model_type is "new_moe"; it must be one whose router is known; docs/model_routers.md lists them)",
      router_of("new_moe", 8, 2));
  CHECK_BAD_FILE("model_type is missing", lk::parse_router_config("{}"));
  CHECK_BAD_FILE("as n_routed_experts, num_local", lk::parse_router_config(R"({"model_type": "nemotron_h"})"));
  CHECK_BAD_FILE("num_experts_per_tok is missing",
                 lk::parse_router_config(R"({"model_type": "mixtral", "num_experts": 8})"));
  CHECK_BAD_FILE("it must be greedy or group_limited_greedy",
                 router_of("deepseek_v2", 8, 2, R"("topk_method": "noaux_tc")"));
  CHECK_BAD_FILE("n_group is missing", router_of("deepseek_v2", 8, 2, R"("topk_method": "group_limited_greedy")"));
  CHECK_BAD_FILE(R"(scoring_func is "softmax"; it must be the function that glm4_moe uses)",
                 router_of("glm4_moe", 8, 2, R"("scoring_func": "softmax")"));
  CHECK_BAD_FILE("norm_topk_prob is true; it must be false for deepseek_v2",
                 router_of("deepseek_v2", 8, 2, R"("norm_topk_prob": true)"));
  CHECK_BAD_FILE("it must be true for minimax_m2", router_of("minimax_m2", 8, 2, R"("use_routing_bias": false)"));
  CHECK_BAD_FILE("it must be 1 for mixtral", router_of("mixtral", 8, 2, R"("routed_scaling_factor": 2)"));
  CHECK(router_of("qwen3_5_moe", 8, 2, R"("norm_topk_prob": true, "routed_scaling_factor": 1.0)").k == 2);
  CHECK_BAD_FILE("softmax, sigmoid or sqrtsoftplus", router_of("deepseek_v4", 8, 2, R"("scoring_func": "tanh")"));
  CHECK_BAD_FILE("routed_scaling_factor is inf", router_of("glm4_moe", 8, 2, R"("routed_scaling_factor": Infinity)"));
}

TEST_CASE("a variant that routes otherwise than its type says is refused with the reason") {
  CHECK_BAD_FILE("vision_n_layers is 32; it must be 0: with vision, image tokens choose their experts by a second bias",
                 usual_router_of("deepseek_v4", R"("vision_n_layers": 32)"));
  CHECK(usual_router_of("deepseek_v4", R"("vision_n_layers": 0)").needs_bias);
  CHECK_BAD_FILE("ffn_config.moe_normalize_expert_weights is 2; it must be 1 or null",
                 usual_router_of("dbrx", R"("ffn_config": {"moe_normalize_expert_weights": 2})"));
  CHECK_BAD_FILE("it must be 2: the sparse mixer always picks two", router_of("phimoe", 16, 4));
  CHECK_BAD_FILE("enable_moe_block is false; it must be true: the model is dense",
                 router_of("gemma4", 8, 2, R"("enable_moe_block": false)"));
  CHECK_BAD_FILE("topk_group is 2; it must be the number of groups, since afmoe chooses among all experts",
                 usual_router_of("afmoe", R"("n_group": 4, "topk_group": 2)"));
  CHECK_BAD_FILE(R"(moe_router_activation_func is "softmax"; it must be the function that kimi_linear uses)",
                 usual_router_of("kimi_linear", R"("moe_router_activation_func": "softmax")"));
  CHECK_BAD_FILE("per_layer_config.3.num_experts_per_tok is 4; it must be left out",
                 usual_router_of("mixtral", R"("per_layer_config": {"3": {"num_experts_per_tok": 4}})"));
  CHECK(usual_router_of("mixtral", R"("per_layer_config": {"3": {"head_dim": 4}})").k == 2);
}

TEST_CASE("keys may be nested, null, or a list for the layers, and their synonyms must agree") {
  const auto dbrx = [](const char* more) {
    return text_of(lk::parse_router_config(
        text(R"({"model_type": "dbrx", "ffn_config": {"moe_num_experts": 16, "moe_top_k": 4)", more, "}}")));
  };
  CHECK(dbrx("") == "top_k(4) | softmax()");
  CHECK(dbrx(R"(, "moe_normalize_expert_weights": null)") == "softmax() | top_k(4)");
  CHECK_FALSE(usual_router_of("deepseek_v3", R"("norm_topk_prob": null)").normalize);
  CHECK(usual_router_of("axk2", R"("n_group": null, "topk_group": null)").groups.groups == 1);
  CHECK(usual_router_of("longcat_flash", R"("zero_expert_num": null)").experts == 64);

  const auto hunyuan = [](const char* k) {
    return lk::parse_router_config(text(R"({"model_type": "hunyuan_v1_moe", "num_experts": 64, "moe_topk": )", k, "}"));
  };
  CHECK(hunyuan("[8, 8, 8]").k == 8);
  CHECK_BAD_FILE("moe_topk[2] is 4; it must be the same for every layer", hunyuan("[8, 8, 4]"));
  CHECK_BAD_FILE("moe_topk[0] is missing", hunyuan("[]"));
  CHECK_BAD_FILE("num_experts is 8; it must be the same as n_routed_experts",
                 usual_router_of("olmoe", R"("num_experts": 8)"));
}

TEST_CASE("a factor on the experts' sum is folded into the weights") {
  CHECK(usual_router_of("step3p5", R"("moe_router_scaling_factor": 3)").scale == 3);
  const lk::router_config averaged = usual_router_of("cohere2_moe", R"("num_shared_experts": 4)");
  CHECK(averaged.scale == 0.5f);
  CHECK(averaged.shared_weight == 0.5f);
  CHECK(usual_router_of("cohere2_moe").scale == 1);
}

TEST_CASE("the gate may have logits for more than the routed experts") {
  const lk::router_config longcat = router_of("longcat_flash", 512, 12);
  CHECK(std::vector{longcat.experts, longcat.identity_experts, longcat.k} == std::vector{768, 256, 12});
  const lk::router_config zaya = router_of("zaya", 16, 1);
  CHECK(std::vector{zaya.experts, zaya.skip_experts, zaya.k} == std::vector{17, 1, 1});
  const lk::router_config inkling = router_of("inkling_text", 256, 6);
  CHECK(std::vector{inkling.experts, inkling.shared_experts, inkling.k} == std::vector{258, 2, 8});
  CHECK_BAD_FILE("num_experts_per_tok is 5; it must be a whole number from 1 to 4", router_of("inkling_text", 4, 5));
  CHECK_BAD_FILE("with those that the gate adds", router_of("zaya", lk::max_width, 1));
}

TEST_CASE("the dense layers, in each of the ways that models give them") {
  const auto dense = [](const char* type, const std::string& more) {
    return usual_router_of(type, R"("num_hidden_layers": 5, )" + more).dense_layers;
  };
  CHECK(dense("deepseek_v3", R"("first_k_dense_replace": 1, "moe_layer_freq": 2)") == std::vector{0, 1, 3});
  CHECK(dense("mimo_v2_flash", R"("moe_layer_freq": [1, 0, 1, 1, 1])") == std::vector{1});
  CHECK(dense("qwen3_moe", R"("decoder_sparse_step": 2, "mlp_only_layers": [3])") == std::vector{0, 2, 3, 4});
  CHECK(dense("flint", R"("mlp_only_layers": [])").empty());
  CHECK(dense("ernie4_5_moe", R"("moe_layer_end_index": 3)") == std::vector{0, 4});
  CHECK(dense("step3p5", R"("moe_layers_enum": "2, 4,1")") == std::vector{0, 3});
  CHECK(dense("llama4", R"("moe_layers": [1, 3])") == std::vector{0, 2, 4});
  CHECK(dense("hy_v3", R"("mlp_layer_types": ["sparse", "dense", "sparse", "sparse", "sparse", "dense"])") ==
        std::vector{1});
  CHECK(dense("nemotron_h", R"("hybrid_override_pattern": "ME*E-")") == std::vector{0, 2, 4});
  CHECK(usual_router_of("deepseek_v3").dense_layers == std::vector{0, 1, 2});
  CHECK_BAD_FILE("it must be numbers of layers", dense("step3p5", R"("moe_layers_enum": "2;4")"));
  CHECK_BAD_FILE("decoder_sparse_step is 0", dense("qwen3_moe", R"("decoder_sparse_step": 0)"));
}

TEST_CASE("Qwen3-Next has its known answer") {
  const lk::router_config router = router_of("qwen3_next", 512, 10);
  const auto on = make_cpu_backend();
  arena memory(*on);
  matrix row(1);
  for (int i = 0; i < 512; ++i) row[0].push_back(static_cast<float>(37 * i % 512) * 5 / 512 - 2.5f);
  const stored_matrix logits(memory, row);
  std::vector<int> ids(10);
  std::vector<float> weights(10);
  on->route(router.chain(), {logits.view()}, {.ids = lk::rows(ids, 1, 10), .weights = lk::rows(weights, 1, 10)});
  CHECK(ids == std::vector{83, 166, 249, 332, 415, 498, 69, 152, 235, 318});
  CHECK(std::abs(weights[0] - 0.104451f) < 1e-6f);
}

TEST_CASE("experts, groups and k, at their limits and past them") {
  CHECK(router_of("mixtral", lk::max_width, lk::max_top).k == lk::max_top);
  CHECK_BAD_FILE("n_routed_experts is 4194305", router_of("mixtral", lk::max_width + 1, 1));
  CHECK_BAD_FILE("num_experts_per_tok is 1025", router_of("mixtral", lk::max_width, lk::max_top + 1));
  CHECK(router_of("glm4_moe", 2048, 1, R"("n_group": 1024)").groups.groups == lk::max_groups);
  CHECK_BAD_FILE("n_group is 1025", router_of("glm4_moe", 2050, 1, R"("n_group": 1025)"));
  CHECK_BAD_FILE("n_group is 3; it must be a divisor of the 8 experts", router_of("glm4_moe", 8, 1, R"("n_group": 3)"));
}

TEST_CASE("a config is read exactly if its numbers fit together, and then it routes") {
  const auto on = make_cpu_backend();
  for (int number = 0; number < 300; ++number) {
    dice roll = dice_for(number);
    const int experts = roll.one_of({4, 6, 12});
    const int groups = roll.below(5);
    const int keep = roll.below(4);
    const int k = roll.below(6);
    const std::string type = roll.one_of({"deepseek_v2", "deepseek_v3", "nemotron_h"});
    const std::string more =
        text(R"("topk_method": "group_limited_greedy", "n_group": )", groups, R"(, "topk_group": )", keep);
    INFO(type, ", ", experts, " experts, k ", k, ", ", more);
    if (groups == 0 || experts % groups != 0 || keep > groups || k == 0 || k > experts / groups * keep) {
      CHECK_BAD_FILE("config.json: ", router_of(type, experts, k, more));
      continue;
    }

    arena memory(*on);
    matrix rising(1);
    for (int expert = 0; expert < experts; ++expert) rising[0].push_back(0.25f * expert);
    const stored_matrix logits(memory, rising);
    std::vector<int> ids(k);
    on->route(chain_of(router_of(type, experts, k, more)), {logits.view()}, {.ids = lk::rows(ids, 1, k)});
    for (int place = 0; place < k; ++place) CHECK(ids[place] == experts - 1 - place);
  }
}

}  // namespace
}  // namespace llmkit_test
