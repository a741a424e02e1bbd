// Widths and offsets at the limits.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "support/checks.hpp"
#include "support/random_cases.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

TEST_CASE("rows on both sides of the widest whose summaries fit a block match the reference") {
  for (int number = 0; number < 45; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random.one_of({262'143, 262'144, 262'145, 262'273, 530'000});
    const std::array makers{random_case, random_case_with_every_stage, random_case_with_users_stages};
    check_against_reference(under_test(), makers[number % makers.size()](random, width));
  }
}

TEST_CASE("rows of the greatest width match the reference") {
  dice random = dice_for(0);
  test_case call;
  SUBCASE("equal scores, whose masses add up to the most") {
    call.add_row("constant", lk::max_width, random);
    call.chain = {top_p(0.999f), top_k(4'000'000)};
  }
  SUBCASE("the best entries at the far end") {
    call.add_row("rising", lk::max_width, random);
    call.chain = {temperature(0.5f), top_k(50), top_p(0.9f)};
  }
  SUBCASE("a nucleus of a million entries") {
    call.storage = {.type = dtype::bf16, .offset = 1};
    call.add_row("flat", lk::max_width - 1, random);
    call.chain = {top_p(0.95f)};
  }
  SUBCASE("a mask, ids at both ends, and statistics") {
    call.add_row("flat", lk::max_width, random);
    call.chain = {bitmask(std::vector<std::uint32_t>(lk::max_width / 32, 0x8000'0fff)),
                  logit_bias({0, lk::max_width - 1, lk::max_width}, {9, 10, 11}), top_n_sigma(5), typical(0.5f)};
    call.top = 20;
  }
  check_against_reference(under_test(), call);
}

TEST_CASE("rows may lie 2^30 entries apart") {
  constexpr int count = 3;  // the last starts at 2^31, where a 32-bit offset overflows
  constexpr int width = 20'000;
  constexpr std::int64_t stride = std::int64_t{1} << 30;
  dice random = dice_for(0);
  test_case call{.chain = {top_k(500), top_p(0.9f)}, .storage = {.type = dtype::bf16}};
  for (int row = 0; row < count; ++row) call.add_row("flat", width, random);
  stored_case stored(under_test(), call);
  const draws expected_draws = stored.sample();
  const any_chain writes_16_bits = lk::temperature(1) | lk::top_k(500) | lk::top_p(0.9f) | lk::min_p(0);
  const any_chain draws_from_16_bits = std::exchange(stored.chain, writes_16_bits);
  const matrix expected_scores = stored.apply(call.storage);
  stored.chain = draws_from_16_bits;

  // Only the rows are touched, so a host commits next to none of these 4 GiB.
  const auto far_apart = stored.memory.uninitialised<__nv_bfloat16>((count - 1) * stride + width);
  const auto row_at = [&](int row) { return far_apart.subspan(row * stride, width); };
  for (int row = 0; row < count; ++row) {
    stored.memory.write(row_at(row), std::vector<__nv_bfloat16>(call.rows[row].begin(), call.rows[row].end()));
  }
  stored.input = {lk::rows(far_apart, count, width, stride)};
  CHECK(difference(stored.sample(), expected_draws) == "");

  under_test().apply(writes_16_bits, stored.input, stored.input.scores);
  matrix scores;
  for (int row = 0; row < count; ++row) {
    const auto left = stored.memory.read(row_at(row));
    scores.emplace_back(left.begin(), left.end());
  }
  CHECK(difference(scores, expected_scores) == "");
}

}  // namespace llmkit_test
