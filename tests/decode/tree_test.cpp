// Verifying a tree of drafts.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/random_cases.hpp"
#include "support/random_drafts.hpp"

namespace llmkit_test {
namespace {

/// Greedy, on rows that all prefer the lower ids:
///
///     node 0 --+-- 1: token 1 ---- 3: token 0
///              +-- 2: token 0 --+- 4: token 0
///                               +- 5: token 1 ---- 6: token 3
draft_case small_tree() {
  return {.loop = {.sequences = {{{3}}}},
          .settings = {.temperature = 0},
          .logits = matrix(7, {4, 3, 2, 1}),
          .drafts = {3, 1, 0, 0, 0, 1, 3},
          .parents = {-1, 0, 0, 1, 2, 2, 5},
          .path_width = 5,
          .is_dynamic = true};
}

}  // namespace

TEST_CASE("a random tree gives the tokens, stops and states of plain decoding") {
  std::vector<int> depths_seen(4);
  int refused = 0;
  for (int number = 0; number < 200; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const draft_case call = number % 3 != 0 ? random_tree(under_test(), random, 30)
                                            : random_tree(under_test(), random, random_width(random), 9);
    const verdicts got = verify(under_test(), call);
    REQUIRE(got == decode_plainly(under_test(), call));
    for (const std::int64_t accepted : got.accepted) ++depths_seen[std::min<std::int64_t>(accepted, 3)];
    refused += lk::has(got.status[0], lk::row_status::refused) ? 1 : 0;
  }
  CHECK(std::ranges::min(depths_seen) > 3);
  CHECK(refused > 0);
}

TEST_CASE("a tree's walk follows the child that holds the drawn token") {
  const verdicts got = verify(under_test(), small_tree());
  CHECK(got.paths == token_list{0, 2, 4, -1, -1});
  CHECK(got.accepted == token_list{2});
  CHECK(got.next == token_list{0});
  CHECK(got.sequences[0] == sequence_data{{3, 0, 0, 0}, lk::finish_reason::none, 3});
}

TEST_CASE("in a tree, a penalty sees a node's own path and no sibling") {
  draft_case call = small_tree();
  call.settings.penalty = 10;
  const verdicts got = verify(under_test(), call);
  CHECK(got.paths == token_list{0, 2, 5, -1, -1});
  CHECK(got.sequences[0].tokens == token_list{3, 0, 1, 2});
}

TEST_CASE("in a tree, each node has its own mask") {
  draft_case call = small_tree();
  call.masks = {{0b0010}, {0b0001}, {0}, {0b1000}, {0}, {0}, {0}};
  const verdicts got = verify(under_test(), call);
  CHECK(got.paths == token_list{0, 1, 3, -1, -1});
  CHECK(got.sequences[0].tokens == token_list{3, 1, 0, 3});
}

TEST_CASE("of two children in a tree that hold the token, the first is taken") {
  draft_case call = small_tree();
  call.drafts[1] = 0;
  CHECK(verify(under_test(), call).paths == token_list{0, 1, 3, -1, -1});
}

TEST_CASE("a tree's status leaves out the nodes off the path") {
  draft_case call = small_tree();
  call.logits[1] = call.logits[5] = {NAN, NAN, NAN, NAN};
  CHECK(verify(under_test(), call).status[0] == lk::row_status::ok);
  call.logits[2][3] = NAN;
  CHECK(verify(under_test(), call).status[0] == lk::row_status::saw_nan);
}

TEST_CASE("a tree's walk goes no deeper than its path has room for") {
  draft_case call = small_tree();
  call.path_width = 2;
  const verdicts got = verify(under_test(), call);
  CHECK(got.paths == token_list{0, 2});
  CHECK(got.sequences[0].tokens == token_list{3, 0, 0});
}

TEST_CASE("a parent that does not precede its child makes a tree refused, unless that is padding") {
  for (const std::int64_t parent : {-1, 6, 7}) {
    draft_case call = small_tree();
    call.parents[6] = parent;
    const verdicts got = verify(under_test(), call);
    CHECK(got.status[0] == (lk::row_status::dead | lk::row_status::refused));
    CHECK(got.paths == token_list(5, -1));
    CHECK(got.sequences[0] == sequence_data{{3}, lk::finish_reason::no_token, 0});
    call.drafts[6] = -1;
    CHECK(verify(under_test(), call) == verify(under_test(), small_tree()));
  }
}

TEST_CASE("the largest tree may be one path") {
  constexpr int nodes = lk::max_tree_nodes;
  draft_case call{.loop = {.sequences = {{}}, .capacity = nodes + 1},
                  .settings = {.penalty = 1000, .temperature = 0},
                  .logits = matrix(nodes, std::vector<float>(nodes, 1)),
                  .drafts = token_list(nodes),
                  .path_width = nodes,
                  .is_dynamic = true};
  std::iota(call.drafts.begin(), call.drafts.end(), -1);
  call.parents = call.drafts;
  const verdicts got = verify(under_test(), call);
  CHECK(got.accepted == token_list{nodes - 1});
  CHECK(got.next == token_list{nodes - 1});
  CHECK(got.paths.back() == nodes - 1);
}

}  // namespace llmkit_test
