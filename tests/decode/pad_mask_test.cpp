// The pad mask of a ring cache.
#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/decode_checks.hpp"

namespace llmkit_test {

TEST_CASE("the padding of a shorter sequence wraps around the ring") {
  arena memory(under_test());
  const auto mask = memory.filled<std::uint8_t>(10, 7);
  under_test().call(pad_mask_call{memory.copy_of<int>({1, 4}), 8, lk::rows(mask, 2, 5)});
  CHECK(memory.read(mask) == std::vector<std::uint8_t>{1, 1, 0, 0, 1, 0, 0, 0, 0, 0});
}

TEST_CASE("random pad masks follow the definition") {
  for (int number = 0; number < 100; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int rows = random.one_of({1, 2, 7, 1100});
    check_random_pad_mask(under_test(), rows, rows > 7 ? 33 : random.one_of({1, 8, 2048, 2049, 9001}), random);
  }
}

}  // namespace llmkit_test
