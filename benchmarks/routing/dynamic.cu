// Routers that are put together at run time.
#include <llmkit/io/router_config.hpp>
#include <string>

#include "routing_cases.cuh"

namespace bench {
namespace {

/// `preset` is a static chain that takes as many experts.
template <int Experts>
void time_config(routing_cases& cases, const std::string& name, const gate<Experts>& in, lk::router_config config,
                 const auto& preset) {
  config.experts = Experts;
  config.k = in.k();
  const auto values_if = [&](bool is_needed) {
    return is_needed ? lk::bias_values(in.bias()) : lk::bias_values(lk::value_list());
  };
  const lk::dynamic_chain chain = config.chain(values_if(config.needs_bias), values_if(!config.factor_tensor.empty()));
  // A preset itself takes up to 13% longer as a dynamic chain.
  const auto as_fast = [](int /*tokens*/, double of_preset) { return 1.15 * of_preset; };
  cases.time(
      {"config: " + name, {.width = Experts, .k = in.k()}, sizeof(float) * Experts, as_fast},
      [&](lk::gpu& on, int tokens, int step) { in.route(on, chain, tokens, step); },
      [&](lk::gpu& on, int tokens, int step) { in.route(on, preset, tokens, step); });
}

}  // namespace
}  // namespace bench

void bench::time_dynamic_routers(routing_cases& cases) {
  const gate<256> v3(8);
  cases.time_router("dynamic: DeepSeek-V3", v3, lk::dynamic_chain(lk::routers::deepseek_v3(v3.bias())));
  cases.time_router("dynamic: Qwen3-MoE", gate<128>(8), lk::dynamic_chain(lk::routers::qwen3_moe()));
  const gate<2048> wide(8);
  cases.time_router("dynamic: Kimi K2's, 8 of 2,048", wide, lk::dynamic_chain(lk::routers::kimi_k2(wide.bias())),
                    routing_cases::at_most({{1, 10}}));
}

void bench::time_routers_of_configs(routing_cases& cases) {
  using enum lk::gate_function;
  const auto plain = [](const auto& in) { return lk::top_k(in.k()) | lk::softmax(); };  // as Qwen3-MoE's
  const auto biased = [](const auto& in) {                                              // as Kimi K2's
    return lk::sigmoid() | lk::choose_by(lk::bias(in.bias()) | lk::top_k(in.k())) | lk::normalize() | lk::scale(2.5f);
  };

  const gate<16> phi(2);
  time_config(cases, "Phi-MoE, 2 of 16", phi, {.gate = sparse_mixer}, plain(phi));
  const gate<64> ernie(6);
  time_config(cases, "ERNIE 4.5, 6 of 64", ernie, {.needs_bias = true, .normalize = true, .min_sum = 1e-12f},
              biased(ernie));
  const gate<64> olmoe(8);
  time_config(cases, "OLMoE, 8 of 64", olmoe, {}, plain(olmoe));
  const gate<128> gemma(8);
  time_config(cases, "Gemma 4, 8 of 128", gemma, {.gate_after_top_k = true, .factor_tensor = "router.per_expert_scale"},
              plain(gemma));
  const gate<256> usual(8);
  time_config(cases, "MiniMax-M2, 8 of 256", usual, {.gate = sigmoid, .needs_bias = true, .normalize = true},
              biased(usual));
  time_config(cases, "Laguna with a soft cap, 8 of 256", usual,
              {.gate = sigmoid, .needs_bias = true, .normalize = true, .scale = 2.5f, .logit_cap = 30}, biased(usual));
  const gate<384> kolibri(6);
  time_config(cases, "Kolibri, 6 of 384", kolibri, {.gate = sigmoid, .gate_after_top_k = true, .needs_bias = true},
              biased(kolibri));
  const gate<512> next(10);
  time_config(cases, "Qwen3-Next, 10 of 512", next, {.gate_after_top_k = true}, plain(next));
}
