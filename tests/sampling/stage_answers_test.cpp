// An answer for each stage beyond the core, worked out on paper.
#include <doctest/doctest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/one_row.hpp"

namespace llmkit_test {
namespace {

history past(const std::vector<std::int64_t>& tokens, int prompt_length = 0) {
  return {tokens, INT32_MAX, prompt_length};
}

/// In units of ln 2, the surprises are 2, 1, 4, 3 and 4, and the entropy is 1.875.
const scores halving = logs_of({0.25f, 0.5f, 0.0625f, 0.125f, 0.0625f});

}  // namespace

TEST_CASE("typical starts from the surprise that is nearest to the entropy") {
  CHECK(kept_by({typical(0.2f)}, halving) == ids{0});
  CHECK(kept_by({typical(0.75f)}, halving) == ids{0, 1});
  CHECK(kept_by({typical(0.76f)}, halving) == ids{0, 1, 3});
  CHECK(kept_by({typical(0.9f)}, halving) == ids{0, 1, 2, 3});
  CHECK(kept_by({typical(0, 2)}, halving) == ids{0, 1});
  CHECK(kept_by({typical(0.3f)}, scores(4000, -2)) == first(1200));
}

TEST_CASE("epsilon is a fixed bar, which eta lowers by the entropy") {
  CHECK(kept_by({epsilon_cutoff(0.125f)}, halving) == ids{0, 1, 3});
  CHECK(kept_by({epsilon_cutoff(0.9f)}, halving) == ids{1});
  CHECK(kept_by({epsilon_cutoff(0.9f, 4)}, halving) == ids{0, 1, 2, 3});
  CHECK(kept_by({eta_cutoff(0.2f)}, halving) == ids{0, 1, 3});   // sqrt(0.2) 2^-1.875 = 0.122
  CHECK(kept_by({eta_cutoff(0.22f)}, halving) == ids{0, 1});     // 0.128
  CHECK(kept_by({eta_cutoff(0.07f)}, halving) == ids{0, 1, 3});  // 0.072, so epsilon itself
}

TEST_CASE("top_n_sigma measures the live scores alone") {
  const scores row{100, -inf, 106, 102, NAN, 108, 104};  // the deviation is sqrt(8)
  CHECK(kept_by({top_n_sigma(0.7f)}, row) == ids{5});
  CHECK(kept_by({top_n_sigma(1.42f)}, row) == ids{2, 5, 6});
  CHECK(kept_by({top_n_sigma(2)}, {1, 3}) == ids{0, 1});
  CHECK(kept_by({top_n_sigma(1)}, scores(300, 7)) == first(300));
}

TEST_CASE("XTC leaves the last of the likely entries, and the protected ones") {
  CHECK(kept_by({xtc(0.125f, 1)}, halving) == ids{2, 3, 4});
  CHECK(kept_by({xtc(0.05f, 1)}, halving) == ids{4});
  CHECK(kept_by({xtc(0.3f, 1)}, halving) == first(5));
  CHECK(kept_by({xtc(0.1f, 1, {1})}, halving) == ids{1, 2, 3, 4});
  CHECK(kept_by({xtc(0.1f, 1, {3})}, halving) == ids{0, 2, 3, 4});
  CHECK(kept_by({xtc(0.1f, 0)}, halving) == first(5));
}

TEST_CASE("XTC's coin falls as often as it should") {
  constexpr int rows = 2000;
  const test_case call{.rows = matrix(rows, halving), .chain = {xtc(0.1f, 0.3f)}, .seed = 0};
  const matrix left = check_against_reference(under_test(), call).scores;
  const auto cut_rows = std::ranges::count(left, -inf, [](const scores& row) { return row[1]; });
  CHECK(std::abs(cut_rows - 600) < 100);  // five standard deviations
}

TEST_CASE("dynamic temperature rises with the entropy") {
  CHECK(are_close(left_by({dynamic_temperature(1, 0.5f)}, {3, 3, -inf}), {2, 2, -inf}));
  const float evenness = 0.8112781f;  // of 3/4 and 1/4
  const float odds = std::log(3.0f);
  CHECK(are_close(left_by({dynamic_temperature(1, 0.5f)}, {odds, 0}), {odds / (0.5f + evenness), 0}));
  CHECK(are_close(left_by({dynamic_temperature(0.5f, 1.5f, 2)}, {odds, 0}), {odds / (2 * evenness * evenness), 0}));
  CHECK(left_by({dynamic_temperature(2, 1)}, {-inf, 6}) == scores{-inf, 3});
  CHECK(left_by({dynamic_temperature(0.5f, 0.5f)}, {0, 90}) == scores{-inf, 90});
  CHECK(left_by({dynamic_temperature(1, 1, 0)}, {0, 200}) == scores{0, 100});
  CHECK(left_by({dynamic_temperature(inf, 0.5f)}, {1, 2}) == scores{0, 0});
}

TEST_CASE("above is strict, and may leave nothing") {
  CHECK(kept_by({above(1)}, {1, 2, 0, 1.5f}) == ids{1, 3});
  CHECK(kept_by({above(2)}, {1, 2, 0, 1.5f}).empty());
}

TEST_CASE("biases add up, revive nothing, and may remove") {
  CHECK(left_by({logit_bias({2, 0, 2}, {1, -3, 0.5f})}, {1, 1, 1}) == scores{-2, 1, 2.5f});
  CHECK(left_by({logit_bias({0, 1, 2, 3}, {inf, inf, -inf, NAN})}, {-inf, 1, 1, 1, 1}) ==
        scores{-inf, FLT_MAX, -inf, -inf, 1});
  CHECK(kept_by({top_k(1), logit_bias({0}, {50})}, {1, 2}) == ids{1});
  CHECK(kept_by({logit_bias({0}, {50}), top_k(1)}, {1, 2}) == ids{0});
}

TEST_CASE("ban, allow and bitmask remove by id") {
  const scores row(40, 1);
  CHECK(kept_by({ban({1, 1, 2})}, {1, 1, 1, 1}) == ids{0, 3});
  CHECK(kept_by({allow({39, 4, 40})}, row) == ids{4, 39});
  CHECK(kept_by({allow({-1, 40})}, row).empty());
  CHECK(kept_by({allow(std::vector<std::int64_t>())}, row) == first(40));
  CHECK(kept_by({bitmask({0x8000'0005, 0xff82})}, row) == ids{0, 2, 31, 33, 39});
  CHECK(kept_by({bitmask({~0u})}, row) == first(32));
  CHECK(kept_by({bitmask(std::vector<std::uint32_t>())}, row).empty());
  CHECK(kept_by({bitmask(mask_table::by_row({{0}}, {-1}))}, row) == first(40));
}

TEST_CASE("the penalties weigh each occurrence by its distance") {
  const history seen = past({0, 1, 1, 2, 1}, 2);
  CHECK(left_by({repetition_penalty(2, seen)}, {6, -6, 0, 6}) == scores{3, -12, 0, 6});
  CHECK(left_by({presence_penalty(-2, seen)}, {0, 0, 0, 0}) == scores{2, 2, 2, 0});
  CHECK(left_by({frequency_penalty(2, seen)}, {0, 0, 0, 0}) == scores{-2, -6, -2, 0});
  CHECK(left_by({frequency_penalty(2, seen, {.skip_prompt = true})}, {0, 0, 0, 0}) == scores{0, -4, -2, 0});
  CHECK(left_by({frequency_penalty(2, seen, {.sustain = 2})}, {0, 0, 0, 0}) == scores{0, -2, -2, 0});

  const window fading{.sustain = 1, .decay = 4};  // from the newest back: 1, 3/4, 1/2, 1/4, 0
  CHECK(are_close(left_by({repetition_penalty(2, seen, fading)}, {8, 8, 8}), {8, 4, 5}));
  CHECK(are_close(left_by({presence_penalty(4, seen, fading)}, {0, 0, 0}), {0, -4, -3}));
  CHECK(are_close(left_by({frequency_penalty(4, seen, fading)}, {0, 0, 0}), {0, -7, -3}));
}

TEST_CASE("DRY charges for the longest run that a token would continue") {
  const history seen = past({0, 1, 2, 3, 5, 1, 2, 4, 2, 5, 0, 1, 2});  // 3 continues three tokens, 4 two, and 5 one
  const scores row(6, 0);
  CHECK(are_close(left_by({dry(2, seen, {.base = 3})}, row), {0, 0, 0, -6, -2, 0}));
  CHECK(are_close(left_by({dry(2, seen, {.base = 3, .allowed_length = 0})}, row), {0, 0, 0, -54, -18, -6}));
  CHECK(are_close(left_by({dry(2, seen, {.base = 3, .last_n = 12})}, row), {0, 0, 0, -2, -2, 0}));
  CHECK(are_close(left_by({dry(2, seen, {.base = 3, .breakers = {0, 4}})}, row), {0, 0, 0, -2, 0, 0}));
  CHECK(left_by({dry(2, seen, {.base = 0.9f})}, row) == row);
  CHECK(are_close(left_by({dry(1, past(std::vector<std::int64_t>(500, 1)))}, {0, 0}), {0, -std::exp(60.0f)}));
}

TEST_CASE("no_repeat_ngram removes what would complete a run again") {
  const history seen = past({0, 1, 2, 3, 1, 4, 0, 1});
  const scores row(6, 0);
  CHECK(kept_by({no_repeat_ngram(1, seen)}, row) == ids{5});
  CHECK(kept_by({no_repeat_ngram(2, seen)}, row) == ids{0, 1, 3, 5});
  CHECK(kept_by({no_repeat_ngram(3, seen)}, row) == ids{0, 1, 3, 4, 5});
  CHECK(kept_by({no_repeat_ngram(4, seen)}, row) == first(6));
}

TEST_CASE("sequence_bias acts where the history ends with the rest of a sequence") {
  const id_table sequences{0, /**/ 3, 1, /**/ 2, 3, 1, /**/ 2, 2, /**/ 0, 2, 3, 2, /**/ 3, 3};
  CHECK(left_by({sequence_bias(sequences, {1, 3, 6, 8, 12, 14, 0}, {1, 2, 4, 8, 16, -inf, 32}, past({2, 3}))},
                {0, 0, 0, 0}) == scores{1, 6, 0, -inf});
}

TEST_CASE("min_tokens counts the tokens after the prompt") {
  CHECK(kept_by({min_tokens(3, {1}, past({0, 0, 0, 0}, 2))}, {0, 0}) == ids{0});
  CHECK(kept_by({min_tokens(2, {1}, past({0, 0, 0, 0}, 2))}, {0, 0}) == ids{0, 1});
  CHECK(kept_by({min_tokens(1, {1}, past({0, 0}, 9))}, {0, 0}) == ids{0});
}

TEST_CASE("mirostat starts at twice tau, and learns from the row that it left") {
  CHECK(kept_by({mirostat(1.5f, 0.1f, fresh_states(1))}, halving) == ids{0, 1, 3});
  CHECK(kept_by({mirostat(1.5f, 0.1f, {{0, 1}})}, halving) == ids{1});

  // Token 0 has a third of what mirostat leaves.
  const test_case call{.rows = {halving}, .chain = {mirostat(1.25f, 0.5f, fresh_states(1)), allow({0})}};
  CHECK(are_close(run(under_test(), call).drawn.states[0][0], {2.5f - 0.5f * (std::log2(3.0f) - 1.25f), 1}));
}

TEST_CASE("adaptive_p favours the probabilities near its goal, and learns from the row that it saw") {
  const scores row = logs_of({0.1f, 0.7f, 0.2f});
  CHECK(are_close(left_by({adaptive_p(0.1f, 0.5f, fresh_states(1))}, row), {5, 5 - 40 / 3.0f, 5 - 10 / 12.0f}));
  CHECK(are_close(left_by({adaptive_p(0.5f, 0.5f, {{1.2f, 2}})}, row), {0, 0, 5 - 8 / 3.0f}));  // the goal is 0.4

  const test_case call{.rows = {row}, .chain = {adaptive_p(0.1f, 0.5f, fresh_states(1)), allow({1})}};
  CHECK(are_close(run(under_test(), call).drawn.states[0][0], {0.7f + 0.1f, 2}));
}

}  // namespace llmkit_test
