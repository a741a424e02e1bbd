// Routers that are put together at run time.
#include "routing_cases.cuh"

void bench::time_dynamic_routers(routing_cases& cases) {
  const gate<256> v3(8);
  cases.time_router("dynamic: DeepSeek-V3", v3, lk::dynamic_chain(lk::routers::deepseek_v3(v3.bias())));
  cases.time_router("dynamic: Qwen3-MoE", gate<128>(8), lk::dynamic_chain(lk::routers::qwen3_moe()));
  const gate<2048> wide(8);
  cases.time_router("dynamic: Kimi K2's, 8 of 2,048", wide, lk::dynamic_chain(lk::routers::kimi_k2(wide.bias())),
                    routing_cases::at_most({{1, 10}}));
}
