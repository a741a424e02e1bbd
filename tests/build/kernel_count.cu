// Calls whose kernels the tests count.
#include <llmkit/routing.hpp>
#include <llmkit/sampling.hpp>

#if defined(SAME_STAGES)
void draw(llmkit::gpu& on, const llmkit::row_span<const float>& logits, const llmkit::rng& noise, int* tokens) {
  const auto heat = llmkit::temperature(0.8f);
  const auto count = llmkit::top_k(50);
  const auto mass = llmkit::top_p(0.9f);
  llmkit::sample(on, heat | count | mass, logits, noise, tokens);
  llmkit::sample(on, llmkit::chain(count, heat, mass), logits, noise, tokens);
  llmkit::sample(on, mass | (count | heat) | count, logits, noise, tokens);
}
#endif

#if defined(KNOWN_WIDTH)
void route(llmkit::gpu& on, const float* gate, int tokens, const llmkit::route_outputs& out) {
  llmkit::route(on, llmkit::routers::qwen3_moe(), llmkit::rows<128>(gate, tokens), out);
}
#endif
