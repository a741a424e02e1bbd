#include "backend/dispatch.hpp"
#include "backend/gpu_backend.hpp"

namespace llmkit_test {

void gpu_backend::sample(const any_chain& chain, const any_input& logits, const lk::rng& noise,
                         const lk::sample_outputs& out) {
  dispatch_sample(place_, chain, logits, noise, out);
}

bool gpu_backend::has_fast_math() const {
#if defined(LLMKIT_TEST_FAST_MATH)
  return true;
#else
  return false;
#endif
}

}  // namespace llmkit_test
