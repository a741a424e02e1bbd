// Heads and hidden states with odd values, stale copies, and mistakes in the arguments.
#include <doctest/doctest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

#include "head/harness/head_cases.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

/// The rows of `batch` come from `apply`, which has removed the NaNs. Only the status can tell.
void check_usual_chains(const head_case& source) {
  dice random = dice_for(0);
  const stored_head stored(under_test(), source);
  test_case call = stored.batch(random);
  for (const stage& only : {temperature(0), temperature(1), top_k(5), top_p(0.8f), min_p(0.1f)}) {
    call.chain = {only};
    INFO(source.traits, call);
    CHECK(stored_case(*stored.head, call).sample_tokens_only().tokens ==
          stored_case(under_test(), call).sample_tokens_only().tokens);
  }
}

struct small_head {
  dice random = dice_for(0);
  head_case source = plain_head(random, 9000, 16, 3);
};

}  // namespace

TEST_CASE_FIXTURE(small_head, "odd hidden states give what their logits give") {
  source.hidden.assign(8, source.hidden.front());
  source.hidden[0][3] = NAN;
  source.hidden[1][3] = INFINITY;
  source.hidden[2][3] = FLT_MAX;
  for (const auto& [row, factor] : {std::pair{3, 0.0f}, {4, 1e-42f}, {5, 1e-25f}, {6, 1e25f}}) {
    for (float& value : source.hidden[row]) value *= factor;
  }
  check_usual_chains(source);

  const stored_head stored(under_test(), source);
  const draws drawn = stored_case(*stored.head, {.rows = stored.batch(random).rows, .chain = {top_k(5)}}).sample();
  CHECK(drawn.status[0] == (lk::row_status::dead | lk::row_status::saw_nan));
  CHECK(std::ranges::count(drawn.status, lk::row_status::ok) == 7);
  CHECK(stored.memory.read(stored.rescored).back() < 1000);
}

TEST_CASE_FIXTURE(small_head, "odd weights and biases give what their logits give") {
  for (const float odd : {NAN, INFINITY, -INFINITY, FLT_MAX, 1e25f, 1e-42f}) {
    head_case changed = source;
    changed.traits = "with " + std::to_string(odd);
    changed.bias.assign(source.vocab(), 0);
    changed.bias[77] = odd;
    check_usual_chains(changed);
    changed.bias = {};
    changed.weights[77][3] = odd;
    check_usual_chains(changed);
    for (auto& row : changed.weights) row[3] = odd;
    check_usual_chains(changed);
  }
  source.weights.assign(source.vocab(), source.weights.front());
  check_usual_chains(source);
  source.weights.assign(source.vocab(), std::vector<float>(16));
  check_usual_chains(source);
}

TEST_CASE_FIXTURE(small_head, "a stale copy flags its rows, which are right all the same, until it is refreshed") {
  stored_head stored(under_test(), source);
  stored.overwrite(plain_head(random, 9000, 16, 1).weights);
  const test_case call{.rows = stored.batch(random).rows, .chain = {temperature(0.8f), top_k(50)}};
  const draws drawn = stored_case(*stored.head, call).sample();
  CHECK(drawn.tokens == stored_case(under_test(), call).sample().tokens);
  CHECK(drawn.status == std::vector(3, lk::row_status::stale));
  CHECK(stored.memory.read(stored.rescored) == std::vector(3, 9000));

  stored.head->refresh();
  CHECK(std::ranges::max(stored.check(call)) < 1000);
}

TEST_CASE_FIXTURE(small_head, "a stale copy that shows only in the last round is caught too") {
  source.hidden.resize(1);
  source.hidden[0][0] = 30;
  for (int token = 0; token < 2000; ++token) {  // the bounds of these are loose, and they take a second round
    source.weights[token] = source.weights[0];
    source.weights[token][0] = 3 - 1e-6f * static_cast<float>(token);
  }
  source.bias.assign(9000, 0);
  source.bias[1999] = -0.05f;
  stored_head stored(under_test(), source);
  matrix changed = source.weights;
  changed[1999][0] = -50;
  changed[5000][0] = 50;
  stored.overwrite(changed);
  const draws drawn = stored_case(*stored.head, {.rows = stored.batch(random).rows, .chain = {top_k(1)}}).sample();
  CHECK(drawn.tokens[0] == 5000);
  CHECK(drawn.status[0] == lk::row_status::stale);
}

TEST_CASE_FIXTURE(small_head, "no token depends on the seed of the copy, which is fresh unless it is given") {
  const stored_head stored(under_test(), source);
  const test_case call{.rows = stored.batch(random).rows, .chain = {min_p(0.001f)}};
  const auto rescored_with = [&](std::optional<std::uint64_t> seed) {
    const auto head = make_head(under_test(), {.weights = stored.weights.view(), .seed = seed});
    head->hidden = stored.head->hidden;
    head->rescored = stored.rescored;
    CHECK(difference(stored_case(*head, call).sample(), stored_case(under_test(), call).sample()) == "");
    return stored.memory.read(stored.rescored);
  };
  CHECK(rescored_with(7) == rescored_with(7));
  const std::vector<int> first = rescored_with({});
  bool differs = false;
  for (int tries = 0; tries < 20 && !differs; ++tries) differs = rescored_with({}) != first;
  CHECK(differs);
}

TEST_CASE_FIXTURE(small_head, "apply and score_tokens take a head, and padding rows are not computed") {
  const stored_head stored(under_test(), source);
  const test_case call{.rows = stored.batch(random).rows, .chain = {temperature(0.7f), top_k(30)}, .first_rows = 2};
  stored_case from_head(*stored.head, call);
  stored_case from_logits(under_test(), call);
  CHECK(difference(from_head.apply(), from_logits.apply()) == "");
  CHECK(difference(from_head.score({5, 6, 7}, 10), from_logits.score({5, 6, 7}, 10)) == "");
  CHECK(stored.memory.read(stored.rescored) == std::vector{9000, 9000, 0});
}

TEST_CASE_FIXTURE(small_head, "a head's arguments are checked") {
  backend& on = under_test();
  stored_head stored(on, source);
  const auto weights = std::get<lk::row_span<float>>(stored.weights.view());
  float* first = weights.data_handle();
  const auto room = stored.memory.uninitialised<std::byte>(head_bytes(9000, 16));
  const auto refuses = [&](const char* message, const head_arguments& arguments) {
    CHECK_REFUSED(message, make_head(on, arguments));
  };
  refuses("weights has 0 rows", {lk::rows(first, 0, 16)});
  refuses("weights has 4194305 rows", {lk::rows(first, lk::max_width + 1, 1)});
  refuses("weights has depth 16385", {lk::rows(first, 2, lk::max_depth + 1)});
  refuses("weights is null", {lk::rows(static_cast<float*>(nullptr), 2, 16)});
  refuses("bias has size 8999", {weights, std::span<const float>(first, 8999)});
  refuses("memory has 100 bytes", {.weights = weights, .memory = room.first(100)});
  refuses("memory overlaps lm_head: weights",
          {.weights = lk::rows(reinterpret_cast<float*>(room.data()), 10, 16), .memory = room});

  const auto tokens = stored.memory.filled(3, unwritten);
  const auto draw_into = [&](std::span<int> out) {
    stored.head->sample(lk::dynamic_chain(), {}, {1, 2}, {.tokens = out});
  };
  CHECK_REFUSED("tokens overlaps rescored", draw_into(stored.rescored));
  CHECK_REFUSED("tokens overlaps lm_head: weights", draw_into({reinterpret_cast<int*>(first), 3}));
  stored.head->rescored = stored.rescored.first(2);
  CHECK_REFUSED("rescored has size 2", draw_into(tokens));
  stored.head->hidden = lk::rows(first, 3, 15);
  CHECK_REFUSED("depth 15, but the lm_head has 16", draw_into(tokens));
  CHECK(stored.memory.read(tokens) == std::vector(3, unwritten));
}

TEST_CASE("the copy takes about three eighths of a 16-bit head") {
  CHECK(head_bytes(128'256, 4096) < 0.38 * 128'256 * 4096 * 2);
  CHECK(head_bytes(49'152, 960) < 0.41 * 49'152 * 960 * 2);
}

}  // namespace llmkit_test
