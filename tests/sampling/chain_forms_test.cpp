// A static chain, a dynamic chain and a row's own chain give the same bits.
#include <doctest/doctest.h>

#include <cmath>
#include <tuple>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"
#include "support/random_cases.hpp"
#include "support/random_stages.hpp"

namespace llmkit_test {
namespace {

/// The users' stages of a mixed chain count towards a row's stages, although they are off.
constexpr int room_in_row_chains = lk::max_stages - static_cast<int>(std::tuple_size_v<users_links>);

void use_row_chains(stored_case& stored, const std::vector<dynamic_chain>& chains, const std::vector<int>& slots,
                    int max_touches) {
  stored.chain = join({}, {}, {lk::per_row(stored.memory.copy_of(chains), stored.memory.copy_of(slots)), max_touches});
}

void check_static_against_dynamic(stored_case& stored, const auto& chain) {
  stored.chain = chain;
  const draws from_static = stored.sample();
  const draws tokens_from_static = stored.sample_tokens_only();
  stored.chain = dynamic_chain(chain);
  CHECK(difference(from_static, stored.sample()) == "");
  CHECK(difference(tokens_from_static, stored.sample_tokens_only()) == "");
}

test_case three_flat_rows(int width) {
  dice random = dice_for(0);
  test_case call;
  for (int row = 0; row < 3; ++row) call.add_row("flat", width, random);
  return call;
}

/// The middle row is refused, and the others have the results in `expected`.
void check_middle_row_refused(const results& got, const results& expected) {
  CHECK(got.drawn.status[1] == (lk::row_status::dead | lk::row_status::refused));
  CHECK(got.drawn.tokens[1] == lk::dead_token);
  CHECK(got.drawn.logprobs[1] == -INFINITY);
  CHECK(got.scores[1] == std::vector<float>(got.scores[1].size(), -INFINITY));
  for (const int row : {0, 2}) CHECK(difference(of_row(got, row), of_row(expected, row)) == "");
}

}  // namespace

TEST_CASE("a static chain of the core stages gives the bits of the same dynamic chain") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch(random, random_width(random));
    call.storage.type = dtype::f32;
    INFO("case ", number, ": ", call);
    stored_case stored(under_test(), call);
    check_static_against_dynamic(stored, random_classic_chain(random));
  }
}

TEST_CASE("so does a static chain of ten stages that are all on, and so does each row's copy of it") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch(random, random_width(random));
    call.storage.type = dtype::f32;
    const history source = chooser(call, random).past();
    INFO("case ", number, ": ", call, ", ", source);
    stored_case stored(under_test(), call);
    const lk::history past = source.store(stored.memory);
    const int k = random.one_of({40, 40, 3000});
    const ten_stage_chain chain =
        lk::chain(lk::repetition_penalty(1.2f, past), lk::frequency_penalty(0.1f, past, {.sustain = 50, .decay = 100}),
                  lk::dry(0.8f, past), lk::top_n_sigma(4), lk::top_k(k), lk::typical(0.95f), lk::top_p(0.95f),
                  lk::min_p(0.01f), lk::xtc(0.05f, 0.5f), lk::temperature(0.8f));
    check_static_against_dynamic(stored, chain);

    const draws from_dynamic = stored.sample();
    use_row_chains(stored, std::vector<dynamic_chain>(1, chain), std::vector<int>(call.count()), source.tokens.width());
    CHECK(difference(stored.sample(), from_dynamic) == "");
  }
}

TEST_CASE("any chain gives the same bits from row_chains") {
  for (int number = 0; number < 300; ++number) {
    dice random = dice_for(number);
    test_case call = random_case_with_every_stage(random, random_width(random));
    call.storage.type = dtype::f32;
    call.top.reset();
    INFO("case ", number, ": ", call);
    const results from_dynamic = run(under_test(), call);
    call.as_row_chains = true;
    CHECK(difference(run(under_test(), call), from_dynamic) == "");
  }
}

TEST_CASE("each row of a batch runs the chain in its slot, and none if that is off") {
  constexpr int kinds = 4;
  constexpr int max_touches = 30'000;
  for (int number = 0; number < 30; ++number) {
    dice random = dice_for(number);
    test_case call;
    const int width = random.one_of({500, 17'000});
    for (int row = 0; row < 12; ++row) call.add_row(random.one_of({"flat", "peaked", "half masked"}), width, random);
    stored_case stored(under_test(), call);

    chooser any(call, random);
    std::vector<dynamic_chain> chains(kinds + 1);  // the last stays empty
    std::vector<results> expected;
    for (int kind = 0; kind <= kinds; ++kind) {
      chain_builder builder;
      for (int left = kind < kinds ? 1 + random.below(5) : 0; left > 0; --left) {
        if (const stage next = random_built_in_stage(any); next.state.empty()) next.build(builder, stored.memory);
      }
      stored.chain = builder.chain(stored.memory, call.count());
      chains[kind] = std::get<dynamic_chain>(stored.chain);
      expected.push_back(run(stored));
    }

    std::vector<int> slots(call.count());
    for (int& slot : slots) slot = random.below(kinds + 2) - 1;
    chains.pop_back();
    use_row_chains(stored, chains, slots, max_touches);
    const results got = run(stored);
    for (int row = 0; row < call.count(); ++row) {
      INFO("case ", number, ", row ", row);
      CHECK(difference(of_row(got, row), of_row(expected[slots[row] < 0 ? kinds : slots[row]], row)) == "");
    }
  }
}

TEST_CASE("a row with too many stages is refused, and disturbs no other") {
  const test_case call = three_flat_rows(20'000);
  stored_case stored(under_test(), call);
  dynamic_chain longest;
  while (longest.size() < room_in_row_chains) longest |= lk::top_k(500 - longest.size());
  stored.chain = longest;
  const results expected = run(stored);

  dynamic_chain too_long = longest;
  too_long |= lk::top_k(5);
  use_row_chains(stored, {longest, too_long}, {0, 1, 0}, 0);
  check_middle_row_refused(run(stored), expected);
}

TEST_CASE("so is a row that touches far more ids than max_touches says") {
  constexpr int width = 200'000;  // more ids than any shared memory holds
  const test_case call = three_flat_rows(width);
  stored_case stored(under_test(), call);
  std::vector<int> tokens(width);
  for (int id = 0; id < width; ++id) tokens[id] = id;
  const lk::history past{stored.memory.copy_of(tokens), lk::per_row(stored.memory.copy_of<int>({10, width, 10}))};
  const dynamic_chain chain = lk::presence_penalty(1, past) | lk::top_k(50);
  stored.chain = chain;
  const results expected = run(stored);

  use_row_chains(stored, {chain}, {0, 0, 0}, width);
  CHECK(difference(run(stored), expected) == "");

  const auto without_scratch = fresh_backend();
  stored_case understated(*without_scratch, call);
  use_row_chains(understated, {chain}, {0, 0, 0}, 10);
  check_middle_row_refused(run(understated), expected);

  // A lazy penalty needs no room, but the update of a state after it does.
  const auto states = understated.memory.filled(3, lk::mirostat_state{});
  use_row_chains(understated, {chain | lk::mirostat(5, 0.1f, states)}, {0, 0, 0}, 0);
  CHECK(understated.sample_tokens_only().tokens[1] == lk::dead_token);
}

}  // namespace llmkit_test
