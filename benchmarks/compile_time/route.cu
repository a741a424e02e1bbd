// DeepSeek-V3's router, as each version's README shows it.
#include <llmkit/routing.hpp>

namespace lk = llmkit;

void route(lk::gpu& on, const float* gate, const float* bias, int batch, int* ids, float* weights) {
#if LLMKIT_VERSION >= 200
  const auto logits = lk::rows<256>(gate, batch);
#else
  const auto logits = lk::rows(gate, batch, 256);
#endif
  lk::route(on, lk::routers::deepseek_v3(bias), logits,
            {.ids = lk::rows(ids, batch, 8), .weights = lk::rows(weights, batch, 8)});
}
