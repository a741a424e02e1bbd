// `thinking_budget`. The random chains have it too.
#include <doctest/doctest.h>

#include <climits>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/decode_checks.hpp"
#include "support/one_row.hpp"
#include "support/valid_call.hpp"

namespace llmkit_test {
namespace {

constexpr int width = 10;
constexpr int nothing = -1;

/// Opens with "6 7", and closes with "8 9".
thinking_markers usual_markers() { return {.open = {6, 7}, .close = {8, 9}}; }

/// The one token that the stage leaves of a flat row, or `nothing` if it leaves all.
int forced_after(const token_list& text, int prompt_length, int budget,
                 const thinking_markers& markers = usual_markers()) {
  const ids kept = kept_by({thinking_budget(budget, markers, {text, INT_MAX, prompt_length})}, scores(width));
  if (kept == first(width)) return nothing;
  REQUIRE(kept.size() == 1);
  return kept[0];
}

scores peak_at(std::int64_t token) {
  scores row(width);
  row.at(token) = 64;
  return row;
}

}  // namespace

TEST_CASE("the budget forces the closing tokens, one a step, and then lets go") {
  CHECK(forced_after({1, 6, 7, 2, 2}, 1, 3) == nothing);
  CHECK(forced_after({1, 6, 7, 2, 2, 2}, 1, 3) == 8);
  CHECK(forced_after({1, 6, 7, 2, 2, 2, 8}, 1, 3) == 9);
  CHECK(forced_after({1, 6, 7, 2, 2, 2, 8, 9}, 1, 3) == nothing);
  CHECK(forced_after({1, 6, 7, 2, 2, 2, 8, 9, 2, 2, 2, 2}, 1, 3) == nothing);
  CHECK(forced_after({1, 6, 7, 2, 2, 8}, 1, 3) == 9);  // the model had begun to close
}

TEST_CASE("the budget counts from the latest whole opening marker") {
  CHECK(forced_after({2, 2, 2, 2}, 0, 1) == nothing);
  CHECK(forced_after({7, 6, 2, 7, 2}, 0, 1) == nothing);
  CHECK(forced_after({6, 7, 9, 8, 2, 9}, 0, 1) == 8);
  CHECK(forced_after({6, 7, 2, 8, 9, 6, 7, 2}, 0, 2) == nothing);
  CHECK(forced_after({6, 7, 2, 8, 9, 6, 7, 2, 2}, 0, 2) == 8);
  CHECK(forced_after({6, 7, 2, 6, 7, 2}, 0, 2) == nothing);
}

TEST_CASE("the budget's opening marker may lie in the prompt, whose tokens do not count") {
  CHECK(forced_after({1, 6, 7}, 3, 0) == 8);
  CHECK(forced_after({1, 6, 7}, 3, 1) == nothing);
  CHECK(forced_after({1, 6, 7, 2}, 3, 1) == 8);
  CHECK(forced_after({1, 6, 7, 2}, 2, 1) == 8);
  CHECK(forced_after({6, 7, 5, 5, 2}, 4, 2) == nothing);
  CHECK(forced_after({6, 7, 5, 5, 2, 2}, 4, 2) == 8);
  CHECK(forced_after({6, 7, 5, 8, 9, 2, 2}, 5, 0) == nothing);
}

TEST_CASE("the budget forces its message first, even if that repeats itself") {
  const thinking_markers markers{.open = {6}, .close = {1, 9}, .message = {1, 1, 2, 1}};
  token_list text{6, 3};
  for (int step = 0; step < 10; ++step) {
    if (const int token = forced_after(text, 0, 1, markers); token != nothing) text.push_back(token);
  }
  CHECK(text == token_list{6, 3, 1, 1, 2, 1, 1, 9});
  CHECK(forced_after({6, 1, 9}, 0, 1, markers) == nothing);
  CHECK(forced_after({6, 1}, 0, 0, {.open = {6, 1}, .close = {1, 9}}) == 1);  // the opening marker's 1 is no start
}

TEST_CASE("a negative budget or an empty marker is off, and padding ends a marker") {
  CHECK(forced_after({6, 7, 2}, 0, -1) == nothing);
  CHECK(forced_after({6, 7, 2}, 0, 0, {.open = {-1}, .close = {8}}) == nothing);
  CHECK(forced_after({6, 7, 2}, 0, 0, {.open = {7}, .close = token_list()}) == nothing);
  CHECK(forced_after({6, 7, 2}, 0, 0, {.open = {7, -1}, .close = {8, -1}, .message = {-1, 3}}) == 8);
}

TEST_CASE("the budget leaves a row alone that lacks the token to force") {
  const history past{{6, 7, 2}};
  const stage budget = thinking_budget(1, usual_markers(), past);
  const scores row{9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  CHECK(left_by({budget, top_k(2)}, row) == scores{-inf, -inf, -inf, -inf, -inf, -inf, -inf, -inf, 1, -inf});
  CHECK(kept_by({top_k(9), budget}, row) == ids{8});
  CHECK(kept_by({top_k(8), budget}, row) == first(8));
  CHECK(kept_by({bitmask({0b1011}), budget}, row) == ids{0, 1, 3});
  CHECK(kept_by({min_tokens(5, {0}, past), ban({8}), budget, top_k(2)}, row) == ids{1, 2});
  CHECK(kept_by({budget}, {0, 0, 0}) == first(3));
  CHECK(forced_after({6, 2}, 0, 0, {.open = {6}, .close = {(std::int64_t{1} << 32) + 8}}) == nothing);
  CHECK(kept_by({budget, ban({8})}, row).empty());
}

TEST_CASE("the budget finds a marker at any distance") {
  for (const int distance : {7, 8, 9, 4095, 4096, 4097, 70'000, lk::max_history - 2}) {
    CAPTURE(distance);
    token_list text(distance + 2, 7);
    text[0] = 6;
    CHECK(forced_after(text, 0, distance) == 8);
    CHECK(forced_after(text, 0, distance + 1) == nothing);
    text[distance / 2] = 8;
    text[distance / 2 + 1] = 9;
    CHECK(forced_after(text, 0, 1) == nothing);
  }
}

TEST_CASE("the budget runs out within a draft") {
  constexpr int count = 4;
  constexpr int length = 4;
  const token_list drafts{2, 2, 8, 9, /**/ 2, 2, 2, 2, /**/ 2, 2, 8, 2, /**/ 7, 2, 2, 2};
  matrix target;  // both models are sure of each drafted token
  matrix draft;
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    target.push_back(draft.emplace_back(peak_at(drafts[i])));
    if (i % length == length - 1) target.push_back(peak_at(3));
  }

  for (const bool by_rejection : {false, true}) {
    CAPTURE(by_rejection);
    arena memory(under_test());
    const stored_loop loop(memory, {.sequences = {{{6, 7}}, {{6, 7}}, {{6, 7}}, {{1, 6}}}, .prompt_length = 2});
    const auto accepted = memory.filled(count, unwritten);
    const auto next = memory.filled(count, unwritten);
    verify_call call{
        .drafts = lk::rows(memory.copy_of(drafts), count, length), .state = loop.state(), .out = {accepted, next}};
    if (by_rejection) {
      call.draft_logits =
          std::get<lk::row_span<__nv_bfloat16>>(stored_matrix(memory, draft, {.type = dtype::bf16}).view());
    }
    const thinking_markers markers = usual_markers();
    const dynamic_chain chain =
        lk::thinking_budget(2, {markers.open.store(memory), markers.close.store(memory)}, loop.state().history()) |
        lk::top_k(5);
    under_test().verify(chain, stored_matrix(memory, target, {}).view(), call);

    CHECK(memory.read(accepted) == ids{4, 2, 3, 3});
    CHECK(memory.read(next) == ids{3, 8, 9, 8});
    CHECK(loop.read().at(2).tokens == token_list{6, 7, 2, 2, 8, 9});
  }
}

TEST_CASE_FIXTURE(valid_call, "the budget needs both markers, short ones, and the prompt's length") {
  const lk::history past{.tokens = ints, .prompt_length = 0};
  const auto too_long = memory.filled(lk::max_marker + 1, 1);
  check_chain_refused("thinking_budget has no marker in `close`", lk::thinking_budget(1, {.open = ints}, past));
  check_chain_refused("thinking_budget has no marker in `open`", lk::thinking_budget(1, {.close = ints}, past));
  check_chain_refused("thinking_budget: open has 129 entries a row", lk::thinking_budget(1, {too_long, ints}, past));
  check_chain_refused("thinking_budget: close has 129", lk::thinking_budget(1, {ints, too_long}, past));
  check_chain_refused("thinking_budget: message has 129", lk::thinking_budget(1, {ints, ints, too_long}, past));
  check_chain_refused("thinking_budget: budget has size 2",
                      lk::thinking_budget(lk::per_row(ints.first(2)), {ints, ints}, past));
  check_chain_refused("thinking_budget needs the prompt_length", lk::thinking_budget(0, {ints, ints}, {ints}));
}

}  // namespace llmkit_test
