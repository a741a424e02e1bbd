// What must not change a single bit of a result.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"
#include "support/random_cases.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

TEST_CASE("alignment and stride change no bit") {
  for (int number = 0; number < 100; ++number) {
    dice random = dice_for(number);
    test_case call = (number % 2 == 0 ? random_case : random_case_with_every_stage)(random, random_width(random));
    INFO(call);
    const results as_chosen = run(under_test(), call);
    call.storage.offset = 0;
    call.storage.gap = static_cast<int>(-call.rows[0].size() % 8);
    CHECK(difference(run(under_test(), call), as_chosen) == "");
  }
}

TEST_CASE("a row with its own seed gives the same bits alone and anywhere in any batch") {
  constexpr int width = 17'000;
  dice random = dice_for(0);
  const history past{periodic_text(4000, 3500, 0, random, [&] { return random.below(width); })};
  const std::vector<std::vector<stage>> chains{
      {temperature(0.8f)},
      {temperature(0.8f), top_k(50), top_p(0.9f)},
      {top_p(0.9f)},
      {top_k(3000), min_p(0.01f)},
      {frequency_penalty(0.3f, past, {100, 3000}), dry(1, past), top_n_sigma(4), xtc(0.002f, 0.5f), typical(0.9f)}};
  test_case pool;
  for (const auto* shape : {"flat", "peaked", "constant", "with NaN", "dead"}) pool.add_row(shape, width, random);

  for (const std::vector<stage>& chain : chains) {
    const auto batch_of = [&](const std::vector<std::uint64_t>& members) {
      test_case call{.chain = chain, .seed = per_row(members), .step = 9, .top = 5};
      for (const std::uint64_t member : members) call.rows.push_back(pool.rows[member]);
      return call;
    };
    std::vector<results> alone(pool.rows.size());
    for (std::uint64_t member = 0; member < alone.size(); ++member) {
      alone[member] = run(under_test(), batch_of({member}));
    }

    for (const int count : {2, 37, 66, 300}) {  // a GPU gives a row fewer blocks as the batch grows
      std::vector<std::uint64_t> members(count);
      for (auto& member : members) member = random.below(pool.count());
      const results together = run(under_test(), batch_of(members));
      for (int row = 0; row < count; ++row) {
        INFO(chain.back().name, ", row ", row, " of ", count);
        CHECK(difference(of_row(together, row), alone[members[row]]) == "");
      }
    }
  }
}

TEST_CASE("apply gives the same bits in place and into any layout") {
  for (int number = 0; number < 300; ++number) {
    dice random = dice_for(number);
    const std::array makers{random_case, random_case_with_every_stage, random_case_with_users_stages};
    const test_case call = makers[number % makers.size()](random, random_width(random));
    INFO(call);
    stored_case stored(under_test(), call);
    if (call.storage.type != dtype::f32) stored.chain = random_classic_chain(random);  // no other writes 16 bits
    const matrix input = stored.scores.read();
    matrix expected = stored.apply({.type = call.storage.type});
    CHECK(difference(stored.apply({.type = call.storage.type, .offset = 1, .gap = 3}), expected) == "");

    under_test().apply(stored.chain, stored.input, stored.input.scores, stored.noise);
    for (int row = 0; row < call.count(); ++row) {
      if (call.is_padding(row)) expected[row] = input[row];
    }
    CHECK(difference(stored.scores.read(), expected) == "");
  }
}

TEST_CASE("a live score stays finite in a 16-bit output") {
  const auto left_by = [](float t, const std::vector<float>& row, dtype type) {
    const test_case call{.rows = {row}, .storage = {.type = type}};
    stored_case stored(under_test(), call);
    stored.chain = lk::temperature(t) | lk::top_k(0) | lk::top_p(1) | lk::min_p(0);
    return stored.apply({.type = type}).at(0);
  };
  constexpr float inf = INFINITY;
  CHECK(left_by(0.25f, {8192, -32768, 1.5f, -inf}, dtype::f16) == std::vector<float>{32768, -65504, 6, -inf});
  CHECK(left_by(0.25f, {32768, 32736, 1.5f, -inf}, dtype::f16) == std::vector<float>{0, -128, -65504, -inf});
  CHECK(left_by(1, {inf, 1.5f, NAN}, dtype::bf16) == std::vector<float>{0, -0x1.fep127f, -inf});
}

}  // namespace llmkit_test
