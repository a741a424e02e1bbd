// Answers that can be worked out on paper. They pin down the edges at which the reference allows either side.
#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <vector>

#include "support/checks.hpp"
#include "support/one_row.hpp"

namespace llmkit_test {

TEST_CASE("ties go to the lower id, and the two zeros tie") {
  CHECK(kept_by({top_k(2)}, {1, 5, 1, 5, 5}) == ids{1, 3});
  CHECK(kept_by({top_k(2)}, {-1, -0.0f, -0.0f, 0.0f}) == ids{1, 2});
  CHECK(kept_by({top_k(1000)}, std::vector<float>(5000, 3)) == first(1000));
}

TEST_CASE("an exact hit on a threshold counts, whatever the rounding") {
  const auto row = logs_of({0.2f, 0.4f, 0.1f, 0.3f});
  CHECK(kept_by({top_p(0.7f)}, row) == ids{1, 3});
  CHECK(kept_by({top_p(0.7f, 1, lk::crossing::drop)}, row) == ids{1, 3});
  CHECK(kept_by({min_p(0.5f)}, row) == ids{0, 1, 3});

  const std::vector<float> equal(4000, -2);
  CHECK(kept_by({top_p(0.3f)}, equal) == first(1200));
  CHECK(kept_by({top_p(0.7f, 1, lk::crossing::drop)}, equal) == first(2800));
  CHECK(kept_by({min_p(1)}, equal) == first(4000));
}

TEST_CASE("a draw keeps to a last mass cut that the entries hit exactly") {
  for (const lk::crossing entry : {lk::crossing::keep, lk::crossing::drop}) {
    const test_case call{.rows = matrix(100, scores(4, -2)), .chain = {top_p(0.5f, 1, entry)}};
    const auto tokens = check_against_reference(under_test(), call).tokens_only.tokens;
    CHECK(std::ranges::min(tokens) == 0);
    CHECK(std::ranges::max(tokens) == 1);
  }
}

TEST_CASE("a draw keeps to a last mass cut after a large min_keep") {
  // The 400 are found by counting, in the memory of the sums that the first cut needed.
  const test_case call{.rows = matrix(30, scores(10'000, -2)), .chain = {top_p(0.01f, 400), top_p(0.25f)}};
  CHECK(kept_by(call.chain, call.rows[0]) == first(100));
  CHECK(std::ranges::max(check_against_reference(under_test(), call).tokens_only.tokens) < 100);
}

TEST_CASE("the crossing rules differ by the entry that crosses") {
  const auto row = logs_of({0.2f, 0.4f, 0.1f, 0.3f});
  CHECK(kept_by({top_p(0.75f)}, row) == ids{0, 1, 3});
  CHECK(kept_by({top_p(0.75f, 1, lk::crossing::drop)}, row) == ids{1, 3});
  CHECK(kept_by({top_p(0.1f, 1, lk::crossing::drop)}, row) == ids{1});
  CHECK(kept_by({top_p(0.1f, 3, lk::crossing::drop)}, row) == ids{0, 1, 3});
}

TEST_CASE("each stage sees the row that the one before it left") {
  const auto row = logs_of({0.4f, 0.3f, 0.2f, 0.1f});
  CHECK(kept_by({top_k(2), top_p(0.5f)}, row) == ids{0});
  CHECK(kept_by({top_p(0.5f), top_k(2)}, row) == ids{0, 1});
  CHECK(kept_by({temperature(0.5f), min_p(0.4f)}, row) == ids{0, 1});
  CHECK(kept_by({min_p(0.4f), temperature(0.5f)}, row) == ids{0, 1, 2});
}

TEST_CASE("greedy leaves the best score as it was") {
  CHECK(left_by({temperature(0)}, {1, 3, 3}) == std::vector<float>{-inf, 3, -inf});
  CHECK(left_by({temperature(9e-6f)}, {1, 3, 3}) == std::vector<float>{-inf, 3, -inf});
  CHECK(kept_by({temperature(1e-5f)}, {1, 3, 3}) == ids{0, 1, 2});
}

TEST_CASE("NaN and -inf are removed and +inf becomes finite, on input and after a map") {
  CHECK(left_by({}, {NAN, inf, -inf, 1}) == std::vector<float>{-inf, FLT_MAX, -inf, 1});
  CHECK(left_by({temperature(0.5f)}, {3e38f, -3e38f, 1}) == std::vector<float>{FLT_MAX, -inf, 2});
  CHECK(kept_by({top_p(0, 4)}, {NAN, 1, -inf, 0}) == ids{1, 3});
}

TEST_CASE("every 16-bit pattern is read as its value") {
  test_case call{.rows = {{}}};
  SUBCASE("float16") {
    call.storage.type = dtype::f16;
    for (unsigned bits = 0; bits <= 0xffff; ++bits)
      call.rows[0].push_back(__half(__half_raw{static_cast<unsigned short>(bits)}));
  }
  SUBCASE("bfloat16") {
    call.storage.type = dtype::bf16;
    for (unsigned bits = 0; bits <= 0xffff; ++bits) call.rows[0].push_back(std::bit_cast<float>(bits << 16));
  }
  check_against_reference(under_test(), call);
}

TEST_CASE("the best 16-bit score and a NaN are found at every place of a tile") {
  constexpr int tile = 128;
  test_case call{.rows = matrix(2 * tile, std::vector<float>(2 * tile, -3)), .chain = {temperature(0)}};
  SUBCASE("float16") { call.storage.type = dtype::f16; }
  SUBCASE("bfloat16") { call.storage.type = dtype::bf16; }
  for (int row = 0; row < call.count(); ++row) call.rows[row][tile + row % tile] = row < tile ? -2 : NAN;

  const draws drawn = stored_case(under_test(), call).sample();
  for (int row = 0; row < call.count(); ++row) {
    CHECK(drawn.tokens[row] == (row < tile ? tile + row : 0));
    CHECK(drawn.status[row] == (row < tile ? lk::row_status::ok : lk::row_status::saw_nan));
  }
}

}  // namespace llmkit_test
