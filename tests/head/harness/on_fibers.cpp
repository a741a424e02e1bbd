#include "fibers/fiber_place.hpp"
#include "head/harness/compile_head.hpp"

namespace llmkit_test {

std::unique_ptr<head_backend> make_head(backend& on, const head_arguments& arguments) {
  return make_head_on<calls::sample>(on, dynamic_cast<host_backend_for<fiber_place<true>>&>(on).place(), arguments);
}

}  // namespace llmkit_test
