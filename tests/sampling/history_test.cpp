// Histories and lists: their forms, values in them that must do no harm, and the longest.
#include <doctest/doctest.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"

namespace llmkit_test {
namespace {

using text_of_row = std::vector<std::int64_t>;

constexpr int width = 1000;
constexpr int length = 300;
constexpr std::int64_t high_bit = std::int64_t{1} << 32;

class history_fixture {
 protected:
  history_fixture() {
    for (int row = 0; row < 3; ++row) {
      call.add_row("flat", width, random);
      texts.push_back(periodic_text(length, 11 + row, 0.05, random, [&] { return random.below(width); }));
    }
  }

  /// Every stage that reads a history.
  results with(const history& past) {
    call.chain = {repetition_penalty(1.3f, past),
                  presence_penalty(0.5f, past, {.skip_prompt = true}),
                  frequency_penalty(0.1f, past, {20, 100}),
                  dry(0.8f, past, {.base = 1.1f}),
                  no_repeat_ngram(30, past),
                  sequence_bias({4, texts[0].back(), 5}, {1, 3}, {1, 2}, past),
                  min_tokens(1000, {6}, past)};
    return check_against_reference(under_test(), call);
  }

  results with_chain(const std::vector<stage>& chain) {
    call.chain = chain;
    return run(under_test(), call);
  }

  dice random = dice_for(0);
  test_case call;
  id_table::lists texts;
};

}  // namespace

TEST_CASE_FIXTURE(history_fixture, "a history gives the same bits in 32 and in 64 bits, by row and by slot") {
  const auto lengths = per_row<int>({length, 150, 299});
  const results expected = with({id_table::by_row(texts), lengths, 40});
  CHECK(difference(expected, with_chain({})) != "");
  CHECK(difference(with({id_table::by_row(texts, {}, true), lengths, 40}), expected) == "");

  const id_table::lists shuffled{texts[2], text_of_row(length, 7), texts[0], texts[1]};
  const auto lengths_by_slot = per_row<int>({299, 1, length, 150}, {2, 3, 0});
  for (const bool wide : {false, true}) {
    CHECK(difference(with({id_table::by_row(shuffled, {2, 3, 0}, wide), lengths_by_slot, 40}), expected) == "");
  }
}

TEST_CASE_FIXTURE(history_fixture, "a length past the table is its width") {
  const id_table tokens = id_table::by_row(texts);
  CHECK(difference(with({tokens, per_row<int>({length + 1, INT_MAX, 2 * length})}), with({tokens, length})) == "");
}

TEST_CASE_FIXTURE(history_fixture, "a negative length, and a slot outside its table, change nothing") {
  const results expected = with_chain({});
  CHECK(difference(with({id_table::by_row(texts), per_row<int>({-1, INT_MIN, -length})}), expected) == "");
  CHECK(difference(with({id_table::by_row(texts), per_row<int>({length}, {-1, 1, INT_MAX})}), expected) == "");

  const std::vector<int> outside{-1, 3, INT_MIN};
  const id_table nowhere = id_table::by_row(texts, outside);
  CHECK(difference(with({nowhere}), expected) == "");
  CHECK(difference(with_chain({ban(nowhere), allow(nowhere), logit_bias(nowhere, std::vector<float>(length, 1)),
                               bitmask(mask_table::by_row({{0}}, outside))}),
                   expected) == "");
}

TEST_CASE_FIXTURE(history_fixture, "ids outside the row change nothing, even if their low half is in it") {
  const results expected = with_chain({});
  for (const text_of_row& outside : {text_of_row{-1, width, width + 1, 1023, 1024, INT_MAX, INT_MIN, -width},
                                     text_of_row{high_bit, high_bit + 5, 7 - high_bit, INT64_MIN + 3, INT64_MAX}}) {
    const text_of_row tokens =
        periodic_text(length, 20, 0, random, [&] { return outside[random.below(std::ssize(outside))]; });
    const history past{tokens};
    CHECK(difference(
              with_chain({repetition_penalty(2, past), presence_penalty(1, past), frequency_penalty(1, past),
                          dry(1, past), no_repeat_ngram(1, past), ban(tokens), min_tokens(1000, tokens, past),
                          logit_bias(tokens, std::vector<float>(length, 9)), sequence_bias(tokens, {1}, {9}, past)}),
              expected) == "");
  }
}

TEST_CASE_FIXTURE(history_fixture, "they take up a place in a history, and match by their whole value") {
  const auto is_removed = [&](const text_of_row& tokens) {
    return with_chain({no_repeat_ngram(3, {tokens})}).scores[0][9] == -INFINITY;
  };
  CHECK(is_removed({high_bit + 1, 2, 9, high_bit + 1, 2}));
  CHECK(is_removed({-1, -1, 9, -1, -1}));
  CHECK(!is_removed({high_bit + 1, 2, 9, 1, 2}));
  CHECK(!is_removed({1, high_bit + 2, 9, 1, 2 * high_bit + 2}));
  CHECK(!is_removed({1, -1, 2, 9, 1, 2}));

  const results expected = with_chain({});
  CHECK(difference(with_chain({presence_penalty(1, {{9, -1, width}}, {.sustain = 2})}), expected) == "");
  CHECK(difference(with_chain({sequence_bias({1, 9}, {2}, {5}, {{high_bit + 1}})}), expected) == "");
  CHECK(difference(with_chain({xtc(1e-3f, 1, {high_bit, high_bit + 1, high_bit + 2})}), with_chain({xtc(1e-3f, 1)})) ==
        "");
}

// A stage that took quadratic time would not finish these.
TEST_CASE("the longest history matches the reference") {
  constexpr int vocabulary = 50'257;
  dice random = dice_for(0);
  const auto any_token = [&] { return random.below(vocabulary); };
  text_of_row tokens;
  SUBCASE("one token fills it") { tokens.assign(lk::max_history, 7); }
  SUBCASE("one token fills it, but for a slip in the middle") {
    tokens.assign(lk::max_history, 7);
    tokens[lk::max_history / 2] = 8;
  }
  SUBCASE("a short period") { tokens = periodic_text(lk::max_history, 5, 0, random, any_token); }
  SUBCASE("a long period, with a few slips") { tokens = periodic_text(lk::max_history, 1000, 1e-5, random, any_token); }
  SUBCASE("a Fibonacci word, which has runs of every size") {
    tokens = {1, 2};
    for (std::size_t before = 1; tokens.size() < lk::max_history;) {
      const text_of_row start(tokens.begin(), tokens.begin() + static_cast<std::ptrdiff_t>(before));
      before = tokens.size();
      tokens.insert(tokens.end(), start.begin(), start.end());
    }
    tokens.resize(lk::max_history);
    std::ranges::reverse(tokens);
  }
  SUBCASE("every id of the row") { tokens = periodic_text(lk::max_history, lk::max_history, 0, random, any_token); }

  const history past{tokens, per_row<int>({lk::max_history, lk::max_history - 3})};
  test_case call;
  for (int row = 0; row < 2; ++row) call.add_row("flat", vocabulary, random);
  for (const stage& each :
       {frequency_penalty(0x1p-18f, past), frequency_penalty(0x1p-18f, past, {1000, lk::max_history}), dry(1, past),
        dry(1, past, {.base = 1.00001f}), no_repeat_ngram(40'000, past)}) {
    call.chain = {each};
    tally count;
    check_against_reference(under_test(), call, &count);
    CHECK(count.decided == count.rows);
  }
}

}  // namespace llmkit_test
