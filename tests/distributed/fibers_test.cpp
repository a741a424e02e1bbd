#include "check_cases.hpp"
#include "fibers/fiber_place.hpp"

namespace llmkit_test {
namespace {

TEST_CASE("blocks give every rank the results and the states of one rank") {
  check_cases<few_chain, __nv_bfloat16>(80, {.has_few_stages = true, .most_vocab = 20000}, [](int number) {
    return fiber_place<true>(number % 5 == 0 ? 512 : 128, {.schedule = static_cast<std::uint64_t>(number)});
  });
}

}  // namespace
}  // namespace llmkit_test
