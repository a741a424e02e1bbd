// Penalties that run on a few candidates give what they give on the whole row, from a history and from counts.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/lazy_cases.hpp"

namespace llmkit_test {

// `apply` takes the whole row through the penalties, and the checks hold each draw to what it leaves.
TEST_CASE("penalties on the likeliest tokens agree with the reference") {
  tally count;
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    check_against_reference(under_test(),
                            random_lazy_case(random, random.one_of({200, 3000, 20'000, 50'257})).from_history, &count);
  }
  CHECK(count.decided_share() > 0.7);
}

TEST_CASE("token counts give the tokens of their history") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    const lazy_case both = random_lazy_case(random, random.one_of({200, 3001, 20'000, 50'257}));
    INFO(both.from_counts);
    CHECK(difference(run(under_test(), both.from_counts), run(under_test(), both.from_history)) == "");
  }
}

TEST_CASE("a reward lifts a token from the end of the row") {
  test_case call{.rows = {std::vector<float>(20'000)}};
  for (int id = 0; id < 20'000; ++id) call.rows[0][id] = 20 - 0.001f * static_cast<float>(id);
  const history past{{19'999}};
  for (const window& options : {window{}, window{.counted_rows = 1, .counted_ids = 20'000}}) {
    for (const stage& reward : {presence_penalty(-30, past, options), repetition_penalty(1e-5f, past, options)}) {
      call.chain = {reward, presence_penalty(1, past, options), top_k(1)};
      CHECK(run(under_test(), call).drawn.tokens == std::vector<std::int64_t>{19'999});
    }
  }
}

// One draw in a hundred is too close to the edge of the nucleus, and walks the row once more.
TEST_CASE("a lazy row whose min_tokens gives way draws as it would without that stage") {
  constexpr int width = 20'000;
  constexpr int ends = 224;
  std::vector<float> row(width, -INFINITY);
  std::fill_n(row.begin(), ends, 0.0f);
  row[5000] = 0.1f;
  std::vector<std::uint32_t> only_ends(width / 32);
  std::fill_n(only_ends.begin(), ends / 32, ~0u);
  std::vector<std::int64_t> long_list(16 * ends);
  for (int i = 0; i < 16 * ends; ++i) long_list[i] = i % ends;

  const test_case plain{.rows = matrix(500, row), .chain = {min_p(0.5f), bitmask(only_ends), top_p(0.5f)}};
  test_case lazy = plain;
  lazy.chain.insert(lazy.chain.begin(), min_tokens(5, long_list, {{1, 2}, 2, 2}));
  CHECK(stored_case(under_test(), lazy).sample_tokens_only().tokens ==
        stored_case(under_test(), plain).sample_tokens_only().tokens);
}

}  // namespace llmkit_test
