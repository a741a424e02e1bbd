// Calls whose kernels the tests count.
#include <llmkit/routing.hpp>
#include <llmkit/sampling.hpp>

namespace lk = llmkit;

#if defined(SAME_STAGES)
void draw(lk::gpu& on, const lk::row_span<const float>& logits, const lk::rng& noise, int* tokens) {
  const auto heat = lk::temperature(0.8f);
  const auto count = lk::top_k(50);
  const auto mass = lk::top_p(0.9f);
  lk::sample(on, heat | count | mass, logits, noise, tokens);
  lk::sample(on, lk::chain(count, heat, mass), logits, noise, tokens);
  lk::sample(on, mass | (count | heat) | count, logits, noise, tokens);
}
#endif

#if defined(KNOWN_WIDTH)
void route(lk::gpu& on, const float* gate, int tokens, const lk::route_outputs& out) {
  lk::route(on, lk::routers::qwen3_moe(), lk::rows<128>(gate, tokens), out);
}
#endif
