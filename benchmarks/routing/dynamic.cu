// Routers that are put together at run time, on both engines.
#include "routing_cases.cuh"

void bench::time_dynamic_routers(routing_cases& cases) {
  const gate<256> v3(8);
  cases.time_router("dynamic: DeepSeek-V3", v3, lk::dynamic_chain(lk::routers::deepseek_v3(v3.bias())));
  const gate<2048> wide(8);
  cases.time_router("dynamic: Kimi K2's, 8 of 2,048", wide, lk::dynamic_chain(lk::routers::kimi_k2(wide.bias())));
}
