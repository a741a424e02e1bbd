#include "fibers/fiber_backend.hpp"

#include "backend/run_decode_call.hpp"
#include "backend/run_expert_call.hpp"
#include "backend/run_index_call.hpp"
#include "fibers/fiber_place.hpp"

namespace llmkit_test {

// The instructions that sm_75 lacks change only a warp's reductions, which team_test.cpp tries both ways.

std::unique_ptr<backend> make_full_block(fiber_launch launch) {
  return make_fiber_backend<true>(lk::detail::max_block_threads >> launch.schedule % 3, launch);
}

std::unique_ptr<backend> make_small_block(fiber_launch launch) {
  return make_fiber_backend<true>(launch.schedule % 2 == 0 ? 64 : 96, launch);
}

}  // namespace llmkit_test
