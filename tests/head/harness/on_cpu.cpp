#include "head/harness/compile_head.hpp"

namespace llmkit_test {

std::unique_ptr<head_backend> make_head(backend& on, const head_arguments& arguments) {
  lk::cpu& place = dynamic_cast<host_backend_for<lk::cpu>&>(on).place();
  return make_head_on<calls::sample, calls::apply, calls::score_tokens>(on, place, arguments);
}

}  // namespace llmkit_test
