#include "fibers/fiber_place.hpp"

namespace llmkit_test {

std::unique_ptr<backend> make_small_block(fiber_launch launch) { return make_fiber_backend<false>(64, launch); }

}  // namespace llmkit_test
