#include <utility>
#include <vector>

#include "check_cases.hpp"
#include "fibers/fiber_place.hpp"

namespace llmkit_test {
namespace {

TEST_CASE("blocks give every rank the results and the states of one rank") {
  check_cases<few_chain, __nv_bfloat16>(80, {.has_few_stages = true, .most_vocab = 20000}, [](int number) {
    return fiber_place<true>(number % 5 == 0 ? 512 : 128, {.schedule = static_cast<std::uint64_t>(number)});
  });
}

TEST_CASE("a block finishes a large count on a long list, from more candidates than that holds") {
  constexpr int size = 4;
  constexpr int width = 1500;
  constexpr int vocab = size * width;
  std::vector<__nv_bfloat16> logits(vocab);
  for (int id = 0; id < vocab; ++id) logits[id] = static_cast<float>(id * 37 % 1009) / 400;
  few_chain chain;
  REQUIRE(chain.append_all(lk::dynamic_chain(lk::top_k(1024) | lk::top_p(0.9f))));
  const auto draw = [&](const auto& source) {
    fiber_place<true> on(128, {});
    std::pair<int, float> drawn;
    lk::sample(on, chain, source, {.seed = 1, .step = 2}, {.tokens = &drawn.first, .logprobs = &drawn.second});
    return drawn;
  };
  const auto whole = draw(lk::rows(logits, 1, vocab));
  on_ranks(size, [&](thread_ranks& ranks) {
    const int first = ranks.rank() * width;
    CHECK(draw(lk::sharded(ranks, lk::rows(logits.data() + first, 1, width), {first, vocab})) == whole);
  });
}

}  // namespace
}  // namespace llmkit_test
