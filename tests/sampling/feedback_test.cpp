// Stages with state, over many draws.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <vector>

#include "support/checks.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

constexpr int steps = 400;
constexpr int count = 3;
constexpr int width = 3000;

using chain_maker = std::function<std::vector<stage>(const matrix& state)>;

/// Draws from new rows at every step, with the state that the library left at the step before. The reference checks
/// each draw and each new state. Returns the mean of `measure(row, token, logprob)`.
template <class Measure>
double mean_over_steps(const chain_maker& chain_with, Measure measure) {
  dice random = dice_for(0);
  matrix state = fresh_states(count);
  tally checked;
  double sum = 0;
  for (int step = 0; step < steps; ++step) {
    test_case call{.chain = chain_with(state), .step = step};
    for (int row = 0; row < count; ++row) call.add_row(random.one_of({"flat", "peaked"}), width, random);
    const draws drawn = check_against_reference(under_test(), call, &checked).drawn;
    state = drawn.states.at(0);
    for (int row = 0; row < count; ++row) sum += measure(call.rows[row], drawn.tokens[row], drawn.logprobs[row]);
  }
  CHECK(checked.decided_share() > 0.95);
  return sum / (steps * count);
}

double surprise(const std::vector<float>& /*row*/, std::int64_t /*token*/, float logprob) {
  return -logprob / std::numbers::ln2;
}

double raw_probability(const std::vector<float>& row, std::int64_t token, float /*logprob*/) {
  return std::exp(reference::row(row, {}).logprob(static_cast<int>(token)).value);
}

}  // namespace

TEST_CASE("mirostat holds the surprise at tau over hundreds of steps") {
  for (const float tau : {2.0f, 4.0f}) {
    const double mean =
        mean_over_steps([&](const matrix& state) { return std::vector{mirostat(tau, 0.2f, state)}; }, surprise);
    CHECK(std::abs(mean - tau) < 0.15);
  }
}

TEST_CASE("adaptive_p moves the drawn tokens' probability to its target") {
  const auto mean_at = [](float target) {
    return mean_over_steps(
        [&](const matrix& state) { return std::vector{min_p(0.05f), adaptive_p(target, 0.9f, state)}; },
        raw_probability);
  };
  CHECK(mean_at(0.6f) > 1.2 * mean_at(0.02f));
}

TEST_CASE("a stage learns the same in the middle of a chain") {
  const history past{{0, 5, 5, 77, 2999, 1500}};
  const auto around = [&](const stage& learner) {
    return std::vector{frequency_penalty(-2, past), temperature(2), learner, presence_penalty(1, past), top_k(50)};
  };
  CHECK(mean_over_steps([&](const matrix& state) { return around(mirostat(5, 0.1f, state)); }, surprise) > 0);
}

TEST_CASE("states that stay in the library's hands take the same course") {
  dice random = dice_for(0);
  test_case call{.chain = {mirostat(4, 0.1f, fresh_states(count)), adaptive_p(0.2f, 0.9f, fresh_states(count))}};
  for (int row = 0; row < count; ++row) call.add_row("flat", 20'000, random);
  stored_case stored(under_test(), call);
  const auto tokens = stored.memory.filled<std::int64_t>(std::size_t{count} * steps, unwritten);
  for (int step = 0; step < steps; ++step) {
    under_test().sample(stored.chain, stored.input, {.seed = 1, .step = step},
                        {.tokens = tokens.subspan(std::size_t{count} * step)});
  }

  test_case one_step = call;
  std::vector<std::int64_t> expected;
  std::vector<matrix> states(2, fresh_states(count));
  for (int step = 0; step < steps; ++step) {
    one_step.chain = {mirostat(4, 0.1f, states[0]), adaptive_p(0.2f, 0.9f, states[1])};
    one_step.step = step;
    const draws drawn = stored_case(under_test(), one_step).sample();
    expected.insert(expected.end(), drawn.tokens.begin(), drawn.tokens.end());
    states = drawn.states;
  }
  CHECK(stored.memory.read(tokens) == expected);
  CHECK(stored.take_states() == states);
}

TEST_CASE("only a draw from a live row changes a state") {
  const matrix before{{6, 1}, {0, 0}, {5, 1}, {0, 0}, {7, 1}};
  dice random = dice_for(0);
  test_case call{.chain = {mirostat(per_row<float>({3, 3, 3, 0, 3}), 0.1f, before),
                           adaptive_p(per_row<float>({0.3f, 0.3f, 0.3f, -1, 0.3f}), 0.9f, before),
                           allow(id_table::by_row({{-1}}, {-1, -1, 0, -1, -1}))},
                 .first_rows = 4};
  // The rows: live, dead, killed by the last stage, with the stages off, and padding.
  for (const auto* shape : {"flat", "dead", "flat", "flat", "flat"}) call.add_row(shape, width, random);
  stored_case stored(under_test(), call);

  stored.apply();
  CHECK(stored.take_states() == std::vector{before, before});

  for (matrix after : stored.sample().states) {
    CHECK(after[0] != before[0]);
    after[0] = before[0];
    CHECK(after == before);
  }
}

TEST_CASE("a state is found by its slot, and a slot outside the array turns the stage off") {
  dice random = dice_for(0);
  test_case call{.chain = {mirostat(per_row<float>({3, 0, 3, 0}), 0.1f, {{9, 1}, {0, 0}, {4, 1}, {0, 0}})}};
  for (int row = 0; row < 4; ++row) call.add_row("flat", width, random);
  stored_case stored(under_test(), call);
  const draws expected = stored.sample();

  const auto states = stored.memory.copy_of<lk::mirostat_state>({{4, 1}, {77, 1}, {9, 1}});
  stored.chain = dynamic_chain(lk::mirostat(3, 0.1f, lk::per_row(states, stored.memory.copy_of<int>({2, -1, 0, 3}))));
  CHECK(stored.sample().tokens == expected.tokens);
  const auto after = stored.memory.read(states);
  CHECK(after[0].mu == expected.states[0][2][0]);
  CHECK(after[1].mu == 77);
  CHECK(after[2].mu == expected.states[0][0][0]);
}

}  // namespace llmkit_test
