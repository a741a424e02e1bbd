// The head's kernels for a GPU, with the tensor cores' product done by shuffles.
#include <doctest/doctest.h>

#include <algorithm>

#include "fibers/fiber_backend.hpp"
#include "head/harness/head_cases.hpp"

namespace llmkit_test {

TEST_CASE("blocks and clusters draw from a head as from its logits") {
  for (int number = 0; number < 6; ++number) {
    const fiber_launch launch{1 + number % 3, dice_for(number).bits(), number >= 3};
    check_random_heads(*make_small_block(launch), 1, 8, 3000, with_serving_stages, number);
  }
}

TEST_CASE("a cluster lists the candidates for a count, and draws from them") {
  dice random = dice_for(0);
  const head_case source = plain_head(random, 3000, 8, 2);
  const auto on = make_full_block({2, random.bits(), true});
  const stored_head stored(*on, source);
  CHECK(std::ranges::max(stored.check({.rows = stored.batch(random).rows, .chain = {top_k(20), top_p(0.9f)}})) < 500);
}

TEST_CASE("the screen takes hidden states that do not fit shared memory in slices, and many rows in turns") {
  dice random = dice_for(0);
  const head_case source = random_head(random, 40, 1100, 34);
  const auto on = make_small_block({.schedule = random.bits()});
  const stored_head stored(*on, source);
  stored.check({.rows = stored.batch(random).rows, .chain = {top_k(3)}});
}

}  // namespace llmkit_test
