#include "fibers/fiber_place.hpp"

namespace llmkit_test {

std::unique_ptr<backend> make_full_block(fiber_launch launch) {
  return make_fiber_backend<lk::detail::block_threads, true>(launch);
}

}  // namespace llmkit_test
