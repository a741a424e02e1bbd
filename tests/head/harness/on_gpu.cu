#include "backend/gpu_backend.hpp"
#include "head/harness/compile_head.hpp"

namespace llmkit_test {

std::unique_ptr<head_backend> make_head(backend& on, const head_arguments& arguments) {
  lk::gpu& place = dynamic_cast<gpu_backend&>(on).place();
#if defined(LLMKIT_TEST_FAST_MATH)
  return make_head_on<calls::sample>(on, place, arguments);
#else
  return make_head_on<calls::sample, calls::apply, calls::score_tokens>(on, place, arguments);
#endif
}

}  // namespace llmkit_test
