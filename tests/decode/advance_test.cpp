// Appending tokens to sequences, and finishing them.
#include <doctest/doctest.h>

#include <map>
#include <vector>

#include "support/checks.hpp"
#include "support/decode_checks.hpp"

namespace llmkit_test {
namespace {

using enum lk::finish_reason;

/// The one sequence of `loop`, after it has been given each of `drawn`.
sequence_data after(const loop_case& loop, const token_list& drawn) {
  arena memory(under_test());
  const stored_loop stored(memory, loop);
  for (const std::int64_t token : drawn) under_test().call(advance_call{memory.filled(1, token), stored.state()});
  return stored.read().at(0);
}

}  // namespace

TEST_CASE("random sequences grow and finish as a plain loop has it") {
  std::map<lk::finish_reason, int> ends;
  for (int number = 0; number < 300; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int rows = random.one_of({1, 4, 70});
    for (const sequence_data& each : check_random_advances(under_test(), rows, random)) ++ends[each.finished];
  }
  for (const lk::finish_reason reason : {none, end_token, stop_sequence, length, no_token}) CHECK(ends[reason] > 100);
}

TEST_CASE("the token that ends a sequence is its last") {
  CHECK(after({.sequences = {{{7}}}, .end_tokens = {9, 2}}, {1, 2, 3}) == sequence_data{{7, 1, 2}, end_token, 2});
}

TEST_CASE("a dead row appends nothing and finishes its sequence, and a padding row does neither") {
  CHECK(after({.sequences = {{{7}}}}, {1, lk::dead_token, 3}) == sequence_data{{7, 1}, no_token, 1});
  CHECK(after({.sequences = {{{7}}}}, {-1, 3}) == sequence_data{{7, 3}, none, 1});
}

TEST_CASE("a stop sequence does not begin in the prompt") {
  const loop_case loop{.sequences = {{{1}}}, .prompt_length = 1, .stop_sequences = {{1, 2}}};
  CHECK(after(loop, {2, 1, 2, 5}) == sequence_data{{1, 2, 1, 2}, stop_sequence, 3});
}

TEST_CASE("a stop sequence waits for the minimum, and an end token does not") {
  const loop_case loop{
      .sequences = {{{7}}}, .prompt_length = 1, .end_tokens = {9}, .stop_sequences = {{2, 2}}, .min_tokens = 6};
  CHECK(after(loop, token_list(9, 2)) == sequence_data{{7, 2, 2, 2, 2, 2, 2, 2}, stop_sequence, 7});
  CHECK(after(loop, {2, 2, 9, 2}) == sequence_data{{7, 2, 2, 9}, end_token, 3});
}

TEST_CASE("each limit on length holds, and a full table is never overrun") {
  const sequence_data three{{7, 1, 2}, length, 2};
  CHECK(after({.sequences = {{{7}}}, .capacity = 3}, {1, 2, 3}) == three);
  CHECK(after({.sequences = {{{7}}}, .max_length = 3}, {1, 2, 3}) == three);
  CHECK(after({.sequences = {{{7}}}, .prompt_length = 1, .max_new_tokens = 2}, {1, 2, 3}) == three);
  CHECK(after({.sequences = {{{7}}}, .capacity = 1}, {1}) == sequence_data{{7}, length, 0});
}

TEST_CASE("stops may differ by row, and a row without a slot has none") {
  arena memory(under_test());
  const stored_loop stored(memory, {.sequences = {{}, {}, {}}});
  lk::decode_state state = stored.state();
  const auto slots = memory.copy_of<int>({1, 0, -1});
  state.stops = {.end_tokens = lk::per_row(lk::rows(memory.copy_of<int>({4, -1, 5, 6}), 2, 2), slots),
                 .max_new_tokens = lk::per_row(memory.copy_of<int>({1, 9}), slots)};
  under_test().call(advance_call{memory.filled(3, 6), state});
  CHECK(stored.read() == std::vector<sequence_data>{{{6}, end_token, 1}, {{6}, length, 1}, {{6}, none, 1}});
}

}  // namespace llmkit_test
