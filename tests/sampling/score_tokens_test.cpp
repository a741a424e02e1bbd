// `score_tokens`. The random chains call it too.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "reference/verdict.hpp"
#include "support/one_row.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

using wide_ids = std::vector<std::int64_t>;

scored_tokens score(const test_case& call, const wide_ids& tokens, int top) {
  return stored_case(under_test(), call).score(tokens, top);
}

}  // namespace

TEST_CASE("tokens are scored raw, or in the row that the chain leaves") {
  test_case call{.rows = matrix(2, logs_of({0.2f, 0.4f, 0.1f, 0.3f}))};
  scored_tokens got = score(call, {0, 1}, 2);
  CHECK(are_close(got.logprobs, logs_of({0.2f, 0.4f})));
  CHECK(got.ranks == wide_ids{3, 1});
  CHECK(got.top_ids == wide_ids{1, 3, 1, 3});
  CHECK(are_close(got.top_logprobs, logs_of({0.4f, 0.3f, 0.4f, 0.3f})));

  call.chain = {ban({1}), top_k(2)};
  got = score(call, {0, 2}, 3);
  CHECK(are_close(got.logprobs, logs_of({0.4f, 0})));
  CHECK(got.ranks == wide_ids{2, 0});
  CHECK(got.top_ids == wide_ids{3, 0, -1, 3, 0, -1});
  CHECK(are_close(got.top_logprobs, logs_of({0.6f, 0.4f, 0, 0.6f, 0.4f, 0})));
}

TEST_CASE("the entropy is that of the row that the chain leaves, and 0 for a dead row or padding") {
  for (const int width : {4, 20'000, 262'300}) {
    CAPTURE(width);
    test_case call{.rows = matrix(6, scores(width, 5)),
                   .chain = {top_k(per_row<int>({0, 3, 1, width - 1, 0, 0}))},
                   .first_rows = 5};
    call.rows[4] = scores(width, -inf);
    const auto all = static_cast<float>(width);
    CHECK(are_close(score(call, wide_ids(6), 2).entropy, logs_of({all, 3, 1, all - 1, 1, 1})));
  }
}

TEST_CASE("a token outside the row has no rank, even if its low half is in it") {
  const wide_ids outside{-1, -100, 3, std::int64_t{1} << 32, INT64_MIN + 1};
  const scored_tokens got = score({.rows = matrix(outside.size(), {1, 2, 3}), .wide_integers = true}, outside, 0);
  CHECK(got.logprobs == scores(outside.size(), -inf));
  CHECK(got.ranks == wide_ids(outside.size(), 0));
}

TEST_CASE("ties rank by id") {
  constexpr int width = 20'000;
  const scored_tokens got = score({.rows = matrix(3, scores(width, 1e30f))}, {0, 1024, width - 1}, lk::max_top);
  CHECK(got.ranks == wide_ids{1, 1025, width});
  CHECK(are_close(got.logprobs, scores(3, -std::log(float{width}))));
  const ids lowest = first(lk::max_top);
  CHECK(wide_ids(got.top_ids.end() - lk::max_top, got.top_ids.end()) == wide_ids(lowest.begin(), lowest.end()));
}

TEST_CASE("every length of the top list meets every shape of row, and padding") {
  const std::vector<std::vector<stage>> chains{
      {}, {top_k(50)}, {temperature(2), top_p(0.9f)}, {presence_penalty(-3, {{0, 5, 90}})}};
  dice random = dice_for(0);
  for (const int width : {1, 100, 1024, 17'001}) {
    test_case call;
    for (const auto shape : row_shapes()) call.add_row(shape, width, random);
    call.first_rows = call.count();
    call.add_row("flat", width, random);
    for (const int top : {0, 1, 20, 128, 129, lk::max_top}) {
      for (const std::vector<stage>& chain : chains) {
        call.top = top;
        call.chain = chain;
        call.wide_integers = random.chance(0.5);
        check_against_reference(under_test(), call);
      }
    }
  }
}

TEST_CASE("the ranks of a row's tokens are the order of its top list") {
  constexpr int width = 700;
  wide_ids every_id(width);
  std::iota(every_id.begin(), every_id.end(), 0);
  dice random = dice_for(0);
  for (const auto* shape : {"flat", "few values", "crowded"}) {
    const test_case call{.rows = matrix(width, make_row(shape, width, random)), .chain = {temperature(0.7f)}};
    const scored_tokens got = score(call, every_id, width);
    wide_ids by_rank(width);
    for (const std::int64_t id : every_id) by_rank.at(got.ranks[id] - 1) = id;
    CHECK(by_rank == wide_ids(got.top_ids.begin(), got.top_ids.begin() + width));
  }
}

TEST_CASE("16-bit scores are scored as their values") {
  dice random = dice_for(0);
  test_case call{.storage = {.type = dtype::bf16, .offset = 1}};
  for (const auto shape : row_shapes()) call.add_row(shape, 17'001, random);
  wide_ids tokens(call.count());
  for (std::int64_t& token : tokens) token = random.below(17'001);

  for (const int k : {0, 50, 3000}) {
    call.chain = {top_k(k)};
    stored_case stored(under_test(), call);
    const matrix left = stored.apply();
    stored.chain =
        lk::temperature(1) | lk::top_k(k) | lk::top_p(1) | lk::min_p(0);  // the chain that is compiled for them
    const scored_tokens all = stored.score(tokens, 200);
    for (int row = 0; row < call.count(); ++row) {
      const scored_tokens own = of_row(all, row);
      CHECK(reference::fault_in_token_scores(call.expected(row, false), left[row], tokens[row],
                                             {own.logprobs[0], own.ranks[0], own.top_ids, own.top_logprobs}) == "");
    }
  }
}

TEST_CASE("each output is the same when it is asked for alone, and a top list may have gaps between its rows") {
  constexpr int count = 3;
  constexpr int top = 20;
  dice random = dice_for(0);
  test_case call{.chain = {top_k(per_row<int>({0, 30, 0}))}, .wide_integers = true};
  for (const auto* shape : {"flat", "peaked", "dead"}) call.add_row(shape, 20'000, random);
  stored_case stored(under_test(), call);
  const wide_ids tokens = stored.sample().tokens;
  const scored_tokens expected = stored.score(tokens, top);

  arena& memory = stored.memory;
  const std::span<const std::int64_t> given = memory.copy_of(tokens);
  const auto ask = [&](const lk::score_outputs& out) {
    under_test().score_tokens(stored.chain, stored.input, given, out);
  };
  const auto logprobs = memory.filled<float>(count, unwritten);
  const auto ranks = memory.filled<std::int64_t>(count, unwritten);
  const auto top_ids = memory.filled<std::int64_t>(std::size_t{count} * (top + 1), unwritten);
  const auto top_logprobs = memory.filled<float>(std::size_t{count} * top, unwritten);
  const auto status = memory.filled(count, lk::row_status::refused);
  const auto entropy = memory.filled<float>(count, unwritten);
  ask({.entropy = entropy});
  ask({.logprobs = logprobs});
  ask({.ranks = ranks});
  ask({.top_ids = lk::rows(top_ids, count, top, top + 1)});
  ask({.top_logprobs = lk::rows(top_logprobs, count, top)});
  ask({.status = status});

  scored_tokens got{tokens,
                    memory.read(logprobs),
                    memory.read(ranks),
                    memory.read(top_ids),
                    memory.read(top_logprobs),
                    memory.read(status),
                    {},
                    memory.read(entropy)};
  CHECK(std::erase(got.top_ids, unwritten) == count);
  CHECK(difference(got, expected) == "");
}

}  // namespace llmkit_test
