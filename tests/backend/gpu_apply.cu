#include "backend/dispatch.hpp"
#include "backend/gpu_backend.hpp"

namespace llmkit_test {

void gpu_backend::apply(const any_chain& chain, const any_input& in, const any_matrix& out) {
  dispatch_apply(place_, chain, in, out);
}

}  // namespace llmkit_test
