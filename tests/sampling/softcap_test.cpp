// The soft cap's values, and its promise to keep the order.
#include <doctest/doctest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <initializer_list>

#include "support/one_row.hpp"

namespace llmkit_test {

TEST_CASE("the soft cap has its values, and is off at 0 and at infinity") {
  const float half = std::atanh(0.5f);
  CHECK(are_close(left_by({softcap(30)}, {0, 30 * half, -30 * half, -inf}), {0, 15, -15, -inf}));
  CHECK(left_by({softcap(30)}, {1000, -FLT_MAX, inf}) == scores{30, -30, 30});
  for (const float off : {0.0f, inf}) CHECK(left_by({softcap(off)}, {1000, -7}) == scores{1000, -7});
}

TEST_CASE("scores that the soft cap rounds to one keep their order") {
  CHECK(kept_by({softcap(1), top_k(2)}, {100, 400, 200, 300}) == ids{1, 3});
}

TEST_CASE("the soft cap is precise at every magnitude, and never turns neighbouring floats round") {
  constexpr int run = 256;
  for (const float cap : {0.5f, 30.0f, 1e6f}) {
    scores row;
    for (int power = -400; power < 120; ++power) {
      row.push_back(cap * std::exp2(static_cast<float>(power) / 20));
      for (int i = 1; i < run; ++i) row.push_back(std::nextafter(row.back(), inf));
    }
    const scores capped = left_by({softcap(cap)}, row);
    CHECK(std::ranges::is_sorted(capped));
    CHECK(std::ranges::equal(capped, row, [&](double got, double score) {
      return std::abs(got / (cap * std::tanh(score / cap)) - 1) < 1e-6;
    }));
  }
}

}  // namespace llmkit_test
