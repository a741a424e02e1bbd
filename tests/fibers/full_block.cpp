#include "fibers/fiber_place.hpp"

namespace llmkit_test {

std::unique_ptr<backend> make_full_block(fiber_launch launch) {
  return make_fiber_backend<true>(lk::detail::max_block_threads >> launch.schedule % 3, launch);
}

}  // namespace llmkit_test
