// A sampler that is put together at run time.
#include <llmkit/sampling.hpp>

namespace lk = llmkit;

void draw(lk::gpu& on, const lk::dynamic_chain& chain, const float* logits, int batch, int vocab, int step,
          int* tokens) {
  lk::sample(on, chain, lk::rows(logits, batch, vocab), lk::rng{.seed = 42, .step = step}, tokens);
}
