// Routers that are static chains.
#include <cstddef>
#include <vector>

#include "routing_cases.cuh"

namespace bench {
namespace {

template <class T>
device_buffer<T> copy_to_device(const std::vector<T>& values) {
  device_buffer<T> copy = allocate<T>(values.size());
  check(cudaMemcpy(copy.get(), values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  return copy;
}

void time_table_by_token(routing_cases& cases, const gate<256>& in) {
  constexpr int vocabulary = 129'280;
  constexpr int k = 6;
  std::vector<int> experts(std::size_t{vocabulary} * k);
  for (std::size_t i = 0; i < experts.size(); ++i) experts[i] = static_cast<int>(i * 43 % 256);
  std::vector<int> tokens(most_tokens);
  for (std::size_t i = 0; i < tokens.size(); ++i) tokens[i] = static_cast<int>(i * 48271 % vocabulary);
  const auto table = copy_to_device(experts);
  const auto token_ids = copy_to_device(tokens);
  cases.time_router(
      "DeepSeek-V4, by table", in,
      lk::routers::deepseek_v4_by_table(lk::per_row(lk::rows(table.get(), vocabulary, k), token_ids.get())));
}

}  // namespace

void time_presets(routing_cases& cases) {
  namespace routers = lk::routers;
  const gate<256> v3(8);
  cases.time_router("DeepSeek-V3: 8 of 256", v3, routers::deepseek_v3(v3.bias()),
                    routing_cases::at_most({{1, 1.75}, {1024, 2.4}, {4096, 4.6}, {16384, 11.5}}));
  cases.time_router("DeepSeek-V3, zero_rejected", v3, routers::deepseek_v3(v3.bias(), {.zero_rejected = true}));
  cases.time_router("DeepSeek-V3, bfloat16", gate<256, __nv_bfloat16>(8), routers::deepseek_v3(v3.bias()));
  cases.time_router("DeepSeek-V2: 6 of 160", gate<160>(6), routers::deepseek_v2());
  const gate<256> v4(6);
  cases.time_router("DeepSeek-V4: 6 of 256", v4, routers::deepseek_v4(v4.bias()));
  time_table_by_token(cases, v4);
  const gate<384> kimi(8);
  cases.time_router("Kimi K2: 8 of 384", kimi, routers::kimi_k2(kimi.bias()));
  cases.time_router("GLM-4.5: 8 of 160", gate<160>(8), routers::glm_4_5(v3.bias()));
  cases.time_router("Qwen3-MoE: 8 of 128", gate<128>(8), routers::qwen3_moe());
  cases.time_router("Mixtral: 2 of 8", gate<8>(2), routers::mixtral());
  cases.time_router("gpt-oss: 4 of 128", gate<128>(4), routers::gpt_oss());
  cases.time_router("Llama 4: 1 of 16", gate<16>(1), routers::llama4());
  cases.time_router("Gemma 4: 8 of 128", gate<128>(8), routers::gemma4(v3.bias()));
  cases.time_router("ERNIE 4.5: 6 of 64", gate<64>(6), routers::ernie_4_5(v3.bias()));
  cases.time_router("Phi-MoE: 2 of 16", gate<16>(2), routers::phimoe());

  const auto biased = [](const float* bias, int k) {
    return lk::sigmoid() | lk::choose_by(lk::bias(bias) | lk::top_k(k)) | lk::normalize() | lk::scale(2.5f);
  };
  const gate<896> many(16);
  cases.time_router("sigmoid and bias: 16 of 896", many, biased(many.bias(), 16));
  cases.time_router("sigmoid and bias: 32 of 256", gate<256>(32), biased(many.bias(), 32));
  cases.time_router("sigmoid and bias: 64 of 256", gate<256>(64), biased(many.bias(), 64));
}

}  // namespace bench
