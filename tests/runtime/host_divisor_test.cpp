// Division by multiplying, against the plain one.
#include <doctest/doctest.h>

#include <cstdint>
#include <llmkit/core/divisor.hpp>

#include "support/dice.hpp"

namespace llmkit_test {
namespace {

// The error of the factor grows with the dividend, and shows first just below a multiple.
void check_divisor(int value, dice& random) {
  const llmkit::detail::divisor by(value);
  const int last_multiple = INT32_MAX / value * value;
  for (const int dividend :
       {0, value - 1, value, last_multiple - 1, last_multiple, INT32_MAX, random.below(INT32_MAX)}) {
    CAPTURE(value);
    CAPTURE(dividend);
    REQUIRE(dividend / by == dividend / value);
    REQUIRE(dividend % by == dividend % value);
  }
}

}  // namespace

TEST_CASE("a divisor is exact up to the largest int") {
  dice random = dice_for(0);
  for (int value = 1; value <= 5000; ++value) check_divisor(value, random);
  for (int bit = 1; bit < 31; ++bit) {
    for (const int offset : {-1, 0, 1, random.below(1 << bit)}) check_divisor((1 << bit) + offset, random);
  }
  check_divisor(INT32_MAX, random);
}

}  // namespace llmkit_test
