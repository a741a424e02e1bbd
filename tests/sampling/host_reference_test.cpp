// Tests of the tests: the reference's generator is the published one, and the checks reject wrong results.
#include <doctest/doctest.h>

#include <cmath>
#include <utility>

#include "reference/philox.hpp"
#include "support/checks.hpp"

namespace llmkit_test {

TEST_CASE("the reference's Philox gives Random123's known answers") {
  using reference::philox;
  using words = reference::philox_counter;
  CHECK(philox({0, 0, 0, 0}, {0, 0}) == words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox({~0u, ~0u, ~0u, ~0u}, {~0u, ~0u}) == words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}) ==
        words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("an estimate admits both ends of a lopsided range, and an exact one only its value") {
  using reference::estimate;
  CHECK(estimate::between(-600, 4e31).admits(-600));
  CHECK(estimate::between(-600, 4e31).admits(4e31));
  CHECK(estimate::between(-4e31, 2e-5).admits(2e-5));
  CHECK_FALSE(estimate::between(-600, 4e31).admits(-1e20));
  CHECK(estimate::between(5, 5).error == 0);
}

TEST_CASE("an estimate admits -inf only if it reaches below the floats") {
  CHECK(reference::estimate{-4.25e38, 2e32}.admits(-INFINITY));
  CHECK_FALSE(reference::estimate{-3.4e38, 2e32}.admits(-INFINITY));
}

TEST_CASE("sample and apply may break a near tie differently only if they read different types") {
  const test_case call{.rows = {{1, 1 + 0x1p-23f, 0}}, .chain = {sigmoid(), top_k(1), ban({0})}};
  results got = run(under_test(), call);
  REQUIRE_FALSE(got.mixes_types);
  got.scores[0] = {-INFINITY, -INFINITY, -INFINITY};
  got.drawn = {{1}, {0}, {lk::row_status::ok}};
  got.tokens_only = {{1}, {}, {}};
  CHECK(fault_in(got, call, false) == "row 0: the status is 0");
  got.mixes_types = true;
  CHECK(fault_in(got, call, false) == "");
  got.drawn.tokens = got.tokens_only.tokens = {2};
  CHECK(fault_in(got, call, false) == "row 0: token 2 should have been removed");
}

TEST_CASE("the checks reject a result that is slightly wrong") {
  dice random(1);
  test_case call{.chain = {temperature(0.7f), top_k(400), top_p(0.99f), mirostat(20, 0.1f, fresh_states(1))}, .top = 5};
  call.add_row("flat", 3000, random);
  results got = run(under_test(), call);
  REQUIRE(fault_in(got, call, false) == "");

  const reference::row expected = call.expected(0, false);
  const int last_kept = expected.entries().back().id;
  const char* reason = "";
  SUBCASE("one entry too few") {
    got.scores[0][last_kept] = -INFINITY;
    reason = "was removed";
  }
  SUBCASE("one entry too many") {
    call.chain.push_back(top_k(static_cast<int>(expected.possibly()) - 1));
    reason = "stayed";
  }
  SUBCASE("a score that is off in its sixth digit") {
    got.scores[0][last_kept] *= 1.00001f;
    reason = "has the score";
  }
  SUBCASE("a live token that lost the draw") {
    got.drawn.tokens[0] = got.tokens_only.tokens[0] = last_kept;
    reason = "should have lost";
  }
  SUBCASE("a log-probability that is off in its fourth decimal") {
    got.drawn.logprobs[0] += 1e-4f;
    reason = "log-probability";
  }
  SUBCASE("a flag too many") {
    got.drawn.status[0] = lk::row_status::saw_nan;
    reason = "status";
  }
  SUBCASE("another token without logprobs") {
    got.tokens_only.tokens[0] = last_kept;
    reason = "with and without further outputs";
  }
  SUBCASE("a state that is off in its fourth decimal") {
    got.drawn.states[0][0][0] += 1e-4f;
    reason = "of state 0";
  }
  SUBCASE("a rank that is off by one") {
    got.drawn_scores.ranks[0] += 1;
    reason = "the rank";
  }
  SUBCASE("two of the likeliest tokens in the wrong order") {
    std::swap(got.drawn_scores.top_ids[3], got.drawn_scores.top_ids[4]);
    reason = "score_tokens lists";
  }
  CHECK(doctest::String(fault_in(got, call, false).c_str()) == doctest::Contains(reason));
}

}  // namespace llmkit_test
