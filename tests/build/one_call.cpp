// A call on `PLACE`, for builds that must refuse it.
#include <llmkit/sampling.hpp>

#if defined(PLACE)
void draw(llmkit::PLACE& on, const float* logits, int* token) {
  llmkit::sample(on, llmkit::chain(), llmkit::rows(logits, 1, 10), {}, token);
}
#endif
