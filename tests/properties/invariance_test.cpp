// What must not change a single bit of a result.
#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/random_cases.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

results of_row(const results& all, int row) {
  return {{all.scores[row]},
          {{all.drawn.tokens[row]}, {all.drawn.logprobs[row]}, {all.drawn.status[row]}},
          {all.tokens_only[row]}};
}

}  // namespace

TEST_CASE("a static chain gives the bits of the same dynamic chain") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch(random, random_width(random));
    call.storage.type = dtype::f32;
    stored_case stored(under_test(), call);
    const float t = random.one_of({0.0f, 0.7f, 1.0f, 1.3f});
    const int k = random.one_of({0, 0, 50, 1000});
    const float nucleus = random.one_of({0.5f, 0.9f, 1.0f});
    const float share = random.one_of({0.0f, 0.0f, 0.05f});
    const classic_chain chain = lk::temperature(t) | lk::top_k(k) | lk::top_p(nucleus) | lk::min_p(share);
    INFO(call, "; t ", t, ", k ", k, ", top_p ", nucleus, ", min_p ", share);

    stored.chain = chain;
    const results from_static = run(stored);
    stored.chain = lk::dynamic_chain(chain);
    CHECK(difference(from_static, run(stored)) == "");
  }
}

TEST_CASE("alignment and stride change no bit") {
  for (int number = 0; number < 100; ++number) {
    dice random = dice_for(number);
    test_case call = random_case(random, random_width(random));
    INFO(call);
    const results as_chosen = run(under_test(), call);
    call.storage.offset = 0;
    call.storage.gap = static_cast<int>(-call.rows[0].size() % 8);
    CHECK(difference(run(under_test(), call), as_chosen) == "");
  }
}

TEST_CASE("a row with its own seed gives the same bits alone and anywhere in any batch") {
  constexpr int width = 17'000;
  const std::vector<std::vector<stage>> chains{
      {temperature(0.8f)}, {temperature(0.8f), top_k(50), top_p(0.9f)}, {top_p(0.9f)}, {top_k(3000), min_p(0.01f)}};
  dice random = dice_for(0);
  test_case pool;
  for (const auto* shape : {"flat", "peaked", "constant", "with NaN", "dead"}) pool.add_row(shape, width, random);

  for (const std::vector<stage>& chain : chains) {
    const auto batch_of = [&](const std::vector<std::uint64_t>& members) {
      test_case call{.chain = chain, .seed = per_row(members), .step = 9};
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
  for (int number = 0; number < 200; ++number) {
    dice random = dice_for(number);
    const auto make = number % 3 == 0 ? random_case_with_users_stages : random_case;
    const test_case call = make(random, random_width(random));
    INFO(call);
    stored_case stored(under_test(), call);
    const matrix input = stored.scores.read();
    matrix expected = stored.apply({.type = call.storage.type});
    CHECK(difference(stored.apply({.type = call.storage.type, .offset = 1, .gap = 3}), expected) == "");

    under_test().apply(stored.chain, stored.input, stored.input.scores);
    for (int row = 0; row < call.count(); ++row) {
      if (call.is_padding(row)) expected[row] = input[row];
    }
    CHECK(difference(stored.scores.read(), expected) == "");
  }
}

}  // namespace llmkit_test
