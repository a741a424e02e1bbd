// The forms of a call of `score_tokens` with lists, and what it refuses.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <llmkit/sampling.hpp>
#include <vector>

#include "support/one_row.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

class two_rows {
 protected:
  lk::cpu on;
  scores stored = logs_of({0.2f, 0.4f, 0.1f, 0.3f, 0.25f, 0.25f, 0.5f, 0});
  lk::row_span<float> logits = lk::rows(stored, 2, 4);
  scores logprobs = scores(6, unwritten);
  ids ranks = ids(6, unwritten);
  lk::score_list_outputs out{.logprobs = lk::rows(logprobs, 2, 3), .ranks = lk::rows(ranks, 2, 3)};
};

}  // namespace

TEST_CASE_FIXTURE(two_rows, "one list of tokens serves every row") {
  const std::array labels{3, 0, 1};
  scores entropy(2);
  lk::score_tokens(on, lk::chain(), logits, labels,
                   {.logprobs = lk::rows(logprobs, 2, 3), .ranks = lk::rows(ranks, 2, 3), .entropy = entropy});
  CHECK(are_close(logprobs, logs_of({0.3f, 0.2f, 0.4f, 0, 0.25f, 0.25f})));
  CHECK(ranks == ids{2, 3, 1, 0, 2, 3});
  CHECK(are_close(entropy, {1.2798542f, 1.5f * std::log(2.0f)}));
}

TEST_CASE_FIXTURE(two_rows, "a table has a list for each row, which may repeat a token or be padded") {
  const std::vector<std::int64_t> table{1, 1, 2, 2, (std::int64_t{1} << 32) + 2, -1};
  lk::score_tokens(on, lk::top_k(3), logits, lk::rows(table, 2, 3), out);
  CHECK(are_close(logprobs, logs_of({4.0f / 9, 4.0f / 9, 0, 0.5f, 0, 0})));
  CHECK(ranks == ids{1, 1, 0, 1, 0, 0});

  const std::array slots{-1, 0};
  lk::score_tokens(on, lk::chain(), logits, lk::rng{}, lk::per_row(lk::rows(table, 2, 3), slots), out);
  CHECK(ranks == ids{0, 0, 0, 3, 3, 1});
}

TEST_CASE_FIXTURE(two_rows, "lists and their outputs must fit each other and the batch") {
  const ids tokens(lk::max_top + 1);
  const auto score = [&](const lk::id_list& listed, const lk::score_list_outputs& into) {
    lk::score_tokens(on, lk::chain(), logits, listed, into);
  };
  const auto table = lk::rows(tokens, 2, 3);
  CHECK_REFUSED("tokens has 1025 entries a row; the most is 1024", score(tokens, out));
  CHECK_REFUSED("tokens has size 1", score(lk::rows(tokens, 1, 3), out));
  CHECK_REFUSED("logprobs has width 3; it must have 2", score(lk::rows(tokens, 2, 2), out));
  CHECK_REFUSED("ranks has width 2; it must have 3", score(table, {.ranks = lk::rows(ranks, 2, 2)}));
  CHECK_REFUSED("ranks has size 1", score(table, {.ranks = lk::rows(ranks, 1, 3)}));
  CHECK_REFUSED("ranks overlaps tokens", score(lk::rows(ranks, 2, 3), out));
  CHECK_REFUSED("entropy overlaps logprobs", score(table, {.logprobs = out.logprobs, .entropy = logprobs}));
  CHECK_REFUSED("has no output", score(table, {}));
  CHECK(logprobs == scores(6, unwritten));
  CHECK(ranks == ids(6, unwritten));
}

}  // namespace llmkit_test
