// Values in arrays, which the host cannot check. Each acts as a valid one does, and touches no other row.
#include <doctest/doctest.h>

#include <bit>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

constexpr float inf = INFINITY;

test_case three_rows() {
  dice random = dice_for(0);
  test_case call;
  for (int row = 0; row < 3; ++row) call.add_row("flat", 1000, random);
  return call;
}

void check_alike(const stage& odd, const stage& plain) {
  test_case call = three_rows();
  call.chain = {plain};
  const results expected = run(under_test(), call);
  call.chain = {odd};
  INFO(call);
  CHECK(difference(run(under_test(), call), expected) == "");
}

/// `value` for the middle row, between two ordinary ones.
argument<float> in_middle(float value) { return per_row<float>({0.5f, value, 0.25f}); }

}  // namespace

TEST_CASE("NaN turns a stage off") {
  check_alike(temperature(in_middle(NAN)), temperature(in_middle(1)));
  check_alike(top_p(in_middle(NAN)), top_p(in_middle(1)));
  check_alike(min_p(in_middle(NAN)), min_p(in_middle(0)));
}

TEST_CASE("NaN, and a slot outside its array, turn each of the other stages off") {
  const history past{{3, 4, 3, 4, 3}};
  const matrix used(3, {6, 1});
  const auto check_off = [](float off, auto make) {
    check_alike(make(in_middle(NAN)), make(in_middle(off)));
    check_alike(make(per_row<float>({0.25f, 0.5f}, {1, -1, 0})), make(in_middle(off)));
  };
  check_off(-inf, [](const auto& value) { return above(value); });
  check_off(1, [](const auto& value) { return typical(value); });
  check_off(0, [](const auto& value) { return epsilon_cutoff(value); });
  check_off(0, [](const auto& value) { return eta_cutoff(value); });
  check_off(0, [](const auto& value) { return top_n_sigma(value); });
  check_off(0, [](const auto& value) { return xtc(value, 1); });
  check_off(0, [](const auto& value) { return xtc(0.001f, value); });
  check_off(1, [](const auto& value) { return dynamic_temperature(value, 0); });
  check_off(0, [](const auto& value) { return dynamic_temperature(1, value); });
  check_off(1, [&](const auto& value) { return repetition_penalty(value, past); });
  check_off(0, [&](const auto& value) { return presence_penalty(value, past); });
  check_off(0, [&](const auto& value) { return frequency_penalty(value, past); });
  check_off(0, [&](const auto& value) { return dry(value, past); });
  check_off(0, [&](const auto& value) { return mirostat(value, 0.1f, used); });
  check_off(-1, [&](const auto& value) { return adaptive_p(value, 0.9f, used); });
}

TEST_CASE("a negative temperature is greedy, and a negative top_p keeps the best alone") {
  for (const float negative : {-0.5f, -FLT_MAX, -inf}) {
    check_alike(temperature(in_middle(negative)), temperature(in_middle(0)));
    check_alike(top_p(in_middle(negative)), top_p(in_middle(0)));
  }
}

TEST_CASE("an infinite temperature makes the live entries equally likely") {
  test_case call = three_rows();
  call.rows[1][0] = -inf;
  call.rows[1][1] = inf;
  call.chain = {temperature(in_middle(inf))};
  const results got = check_against_reference(under_test(), call);
  CHECK(got.drawn.logprobs[1] == doctest::Approx(-std::log(999)));
}

TEST_CASE("a slot that is negative or past its array turns a stage off") {
  for (const int slot : {-1, INT_MIN, 2, INT_MAX}) {
    const argument<float> by_slot = per_row<float>({0.25f, 0.5f}, {1, slot, 0});
    check_alike(temperature(by_slot), temperature(in_middle(1)));
    check_alike(top_p(by_slot), top_p(in_middle(1)));
    check_alike(min_p(by_slot), min_p(in_middle(0)));
    check_alike(top_k(per_row<int>({5, 9}, {1, slot, 0})), top_k(per_row<int>({9, 0, 5})));
  }
}

TEST_CASE("such a slot makes a seed or a step 0") {
  for (const int slot : {-1, 2}) {
    test_case call = three_rows();
    call.seed = call.step = per_row<std::uint64_t>({7, 0, 5});
    const results expected = run(under_test(), call);
    call.seed = call.step = per_row<std::uint64_t>({5, 7}, {1, slot, 0});
    CHECK(difference(run(under_test(), call), expected) == "");
  }
}

TEST_CASE("64-bit counts and slots saturate, and do not wrap round") {
  constexpr std::int64_t wraps_to_one = (std::int64_t{1} << 32) + 1;
  const test_case call = three_rows();
  stored_case stored(under_test(), call);
  const results with_no_stage = run(stored);

  const auto huge = stored.memory.copy_of<std::int64_t>({wraps_to_one, 2 - wraps_to_one, INT64_MIN + 1});
  stored.chain = lk::dynamic_chain(lk::top_k(lk::per_row(huge)) | lk::top_k(wraps_to_one) |
                                   lk::temperature(lk::per_row(stored.memory.filled(2, 0.0f), huge)));
  stored.input.first_rows = huge.data();
  CHECK(difference(stored.apply(), with_no_stage.scores) == "");
}

TEST_CASE("any bits in the arrays leave every token in its row") {
  constexpr int rows = 200;
  dice random = dice_for(0);
  const auto any_floats = [&] {
    std::vector<float> values(rows);
    for (float& value : values) value = std::bit_cast<float>(static_cast<std::uint32_t>(random.bits()));
    return per_row(values);
  };
  const auto any_ints = [&] {
    std::vector<int> values(rows);
    for (int& value : values) value = static_cast<int>(random.bits()) >> random.below(32);
    return per_row(values);
  };
  const auto any_states = [&] {
    matrix states;
    for (const float value : any_floats().values) states.push_back({value, 1});
    return states;
  };
  const history past{periodic_text(400, 9, 0.02, random, [&] { return random.below(2000); }), any_ints(), any_ints()};
  test_case call;
  SUBCASE("the core") {
    call.chain = {top_p(any_floats()), temperature(any_floats()), top_k(any_ints()), min_p(any_floats())};
  }
  SUBCASE("histories") {
    call.chain = {repetition_penalty(any_floats(), past, {any_ints(), any_ints(), true}),
                  frequency_penalty(any_floats(), past, {any_ints(), any_ints()}),
                  dry(any_floats(), past, {any_floats(), any_ints(), any_ints()}), no_repeat_ngram(any_ints(), past)};
  }
  SUBCASE("statistics") {
    call.chain = {dynamic_temperature(any_floats(), any_floats(), any_floats()), top_n_sigma(any_floats()),
                  xtc(any_floats(), any_floats()), typical(any_floats(), any_ints()),
                  eta_cutoff(any_floats(), any_ints())};
  }
  SUBCASE("states") {
    call.chain = {mirostat(any_floats(), any_floats(), any_states()),
                  adaptive_p(any_floats(), any_floats(), any_states())};
  }
  const auto shapes = row_shapes();
  for (int row = 0; row < rows; ++row) call.add_row(shapes[row % shapes.size()], 2000, random);

  const results got = run(under_test(), call);
  CHECK(got.tokens_only.tokens == got.drawn.tokens);
  for (int row = 0; row < rows; ++row) {
    const std::int64_t token = got.drawn.tokens[row];
    const bool is_dead = lk::has(got.drawn.status[row], lk::row_status::dead);
    CHECK((is_dead ? token == lk::dead_token : got.scores[row].at(token) != -inf));
  }
}

}  // namespace llmkit_test
