// Inputs that could pass for sound ones. Each gives the right answer, or an error that names the cause.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/decode_checks.hpp"
#include "support/refusal.hpp"
#include "support/select_checks.hpp"
#include "support/valid_call.hpp"

namespace llmkit_test {
namespace {

using scores = std::vector<float>;

constexpr float inf = INFINITY;
constexpr lk::row_status refused = lk::row_status::dead | lk::row_status::refused;

TEST_CASE("a row of NaN gives no id") {
  const draws got = run(under_test(), {.rows = {{NAN, NAN, NAN}}, .chain = {ban({0})}}).drawn;
  CHECK(got.tokens[0] == lk::dead_token);
  CHECK(got.status[0] == (lk::row_status::dead | lk::row_status::saw_nan));
}

TEST_CASE("a row that dies is run again without its min_tokens, and the others keep theirs") {
  const history none_yet{{9}, 0};
  for (const int width : {8, 5000, 40'000}) {
    dice random = dice_for(width);
    mask_table::lists words(2, std::vector<std::uint32_t>((width + 31) / 32));
    words[0][0] = 0b0100;
    words[1][0] = 0b0110;
    const stage grammar = bitmask(mask_table::by_row(words));
    const stage early_end = min_tokens(5, {2}, none_yet);
    // It dies in the first pass, after a cut on the wide row, and on a shortlist.
    for (const std::vector<stage>& chain : {std::vector{grammar, early_end},
                                            {early_end, top_k(width - 1), grammar, top_p(0.9f)},
                                            {early_end, dynamic_temperature(1, 0.5f), top_k(3), grammar}}) {
      test_case call{.chain = chain, .top = 2};
      for (int row = 0; row < 2; ++row) {
        call.add_row("flat", width, random);
        call.rows[row][1] = 30;
        call.rows[row][2] = 31;
      }
      CHECK(check_against_reference(under_test(), call).drawn.tokens == std::vector<std::int64_t>{2, 1});
      CHECK(whole_lists(under_test(), {call})[0].listed == std::vector<std::int64_t>{2});

      stored_case in_place(under_test(), call);
      under_test().apply(in_place.chain, in_place.input, in_place.scores.view());
      CHECK(in_place.scores.read()[0][2] > 0);
    }
  }
}

TEST_CASE("a list that does not fit keeps its best entries, and says so") {
  for (const int width : {16, 5000}) {
    scores rising(width);
    std::iota(rising.begin(), rising.end(), 0.0f);
    // By counting, on a shortlist and on the wide row.
    for (const std::vector<stage>& chain : {std::vector{top_k(8)}, {top_k(8), min_p(1e-9f)}, {min_p(1e-9f)}}) {
      const test_case call{.rows = {rising}, .chain = chain};
      stored_case stored(under_test(), call);
      const auto listed = stored.memory.filled(4, unwritten);
      const auto status = stored.memory.filled(1, lk::row_status::ok);
      under_test().select(stored.chain, stored.input, {.ids = lk::rows(listed, 1, 4), .status = status});
      CHECK(stored.memory.read(listed) == std::vector{width - 4, width - 3, width - 2, width - 1});
      CHECK(stored.memory.read(status)[0] == lk::row_status::truncated);
    }
  }
}

TEST_CASE("a subset that does not fit is refused, and needs no step") {
  arena memory(under_test());
  const auto listed = lk::rows(memory.filled(4, unwritten), 1, 4);
  CHECK_REFUSED("size is 5, but the list has a capacity of 4",
                under_test().call(subset_call{{.width = 9, .size = 5}, {.seed = 1}, {.ids = listed}}));
  CHECK_NOTHROW(under_test().call(subset_call{{.width = 9, .size = 4}, {.seed = 1}, {.ids = listed}}));
}

TEST_CASE("a row whose best score does not fit the output is shifted") {
  const auto into_halves = [](const scores& row, int k) {
    arena memory(under_test());
    const stored_matrix logits(memory, {row}, {.type = dtype::f16});
    const classic_chain chain = lk::temperature(0.001f) | lk::top_k(k) | lk::top_p(1) | lk::min_p(0);
    under_test().apply(chain, {logits.view()}, logits.view());
    return logits.read()[0];
  };
  CHECK(into_halves({-100, -90, -110}, 0) == scores{-10'000, 0, -20'000});
  CHECK(into_halves({100, 90, -110}, 0) == scores{0, -10'000, -65'504});
  CHECK(into_halves({-100, -90, -110}, 2) == scores{-10'000, 0, -inf});
  CHECK(into_halves({1, -90, 2}, 0) == scores{1000, -65'504, 2000});
  // -65,500 is within the range, but would round to its end, where the others are clamped.
  CHECK(into_halves({-65.5f, -81.5f, -97.5f}, 0) == scores{0, -16'000, -32'000});
}

TEST_CASE_FIXTURE(valid_call, "a draw needs its step") {
  noise = {.seed = 42};
  CHECK_REFUSED("a draw needs its step", sample());
}

TEST_CASE_FIXTURE(valid_call, "a coin needs its noise") {
  const auto into = lk::rows(floats, count, width);
  const auto listed = lk::rows(ints, count, 1);
  const lk::dynamic_chain tossing = lk::xtc(0.1f, 0.5f);
  CHECK_REFUSED("such as xtc, needs its step", under_test().apply(tossing, input, into));
  CHECK_REFUSED("such as xtc, needs its step", under_test().apply(tossing, input, into, lk::rng{.seed = 1}));
  CHECK_REFUSED("such as xtc, needs its step", under_test().score_tokens(tossing, input, ints, {.logprobs = floats}));
  CHECK_REFUSED("such as xtc, needs its step", under_test().select(tossing, input, {.ids = listed}));
  CHECK_REFUSED("such as xtc, needs its step", under_test().route(tossing, input, {.ids = listed}));
  for (const float certain : {-1.0f, 0.0f, 1.0f, 2.0f}) {
    CHECK_NOTHROW(under_test().select(lk::dynamic_chain(lk::xtc(0.1f, certain)), input, {.ids = listed}));
  }
}

TEST_CASE_FIXTURE(valid_call, "a chain with state cannot be scored apart from its draw") {
  const auto states = memory.filled(count, lk::mirostat_state{});
  const lk::dynamic_chain learning = lk::mirostat(5, 0.1f, states);
  CHECK_REFUSED("ask sample for logprobs", under_test().score_tokens(learning, input, ints, {.logprobs = floats}));
}

TEST_CASE_FIXTURE(valid_call, "stages that tell the prompt from the rest need its length") {
  const lk::history unknown{.tokens = ints};
  check_chain_refused("min_tokens needs the prompt_length", lk::min_tokens(5, ints, unknown));
  check_chain_refused("presence_penalty: skip_prompt needs the prompt_length",
                      lk::presence_penalty(1, unknown, {.skip_prompt = true}));

  const lk::history known{.tokens = ints, .prompt_length = 0};
  const stored_draws other(memory, count);
  CHECK_NOTHROW(
      under_test().sample(lk::dynamic_chain(lk::min_tokens(5, ints, known) | lk::min_tokens(0, ints, unknown) |
                                            lk::min_tokens(-1, ints, unknown) | lk::presence_penalty(1, unknown)),
                          input, noise, other.all()));
}

TEST_CASE_FIXTURE(valid_call, "a history with slots takes no length by row") {
  const auto zeros = memory.filled(count, 0);
  const auto table = lk::per_row(lk::rows(zeros, count, 1), zeros);
  check_chain_refused("dry: history has slots, but its length goes by row", lk::dry(1, {table, lk::per_row(zeros)}));
  check_chain_refused("dry: history has slots, but its prompt_length goes by row",
                      lk::dry(1, {table, lk::per_row(zeros, zeros), lk::per_row(zeros)}));
}

TEST_CASE_FIXTURE(valid_call, "sequences to bias need their tokens") {
  const auto ends = memory.filled(1, 1);
  check_chain_refused("sequence_bias has ends but no tokens",
                      lk::sequence_bias({.ends = ends}, memory.filled(1, 1.0f), {ends}));
}

TEST_CASE("what the host cannot see in a row's chain makes the row refused") {
  arena memory(under_test());
  const auto tokens = memory.filled(2, 0);
  const stored_matrix logits(memory, matrix(2, {1, 2, 3}));
  const stored_matrix left(memory, matrix(2, {0, 0, 0}));
  const auto with_first = [&](const dynamic_chain& first) {
    return join({}, {}, {lk::per_row(memory.copy_of<dynamic_chain>({first, {}})), 10});
  };

  under_test().apply(with_first(lk::xtc(0.1f, 0.5f)), {logits.view()}, left.view());
  CHECK(left.read() == matrix{{-inf, -inf, -inf}, {1, 2, 3}});

  const stored_draws out(memory, 2);
  under_test().sample(with_first(lk::min_tokens(1, tokens, {.tokens = tokens})), {logits.view()}, {1, 0}, out.all());
  CHECK(out.read().status == std::vector{refused, lk::row_status::ok});
  CHECK(out.read().tokens[0] == lk::dead_token);
}

TEST_CASE_FIXTURE(valid_call, "no output may overlap what the chain or the call reads") {
  const auto into = [&](const lk::dynamic_chain& reading, const lk::rng& drawing = {1, 0}) {
    under_test().sample(reading, input, drawing, {.tokens = ints, .logprobs = floats});
  };
  const auto states = memory.filled(count, lk::mirostat_state{});
  CHECK_REFUSED("tokens overlaps ban: ids", into(lk::ban(ints.subspan(2))));
  CHECK_REFUSED("tokens overlaps top_k: k", into(lk::top_k(lk::per_row(ints))));
  CHECK_REFUSED("logprobs overlaps temperature", into(lk::temperature(lk::on_device(floats.subspan(1)))));
  CHECK_REFUSED("tokens overlaps temperature's slot array", into(lk::temperature(lk::per_row(logits, ints))));
  CHECK_REFUSED("tokens overlaps dry: history", into(lk::dry(1, {.tokens = lk::rows(ints, count, 1)})));
  CHECK_REFUSED("tokens overlaps rng: step", into({}, {1, lk::per_row(ints)}));
  CHECK_REFUSED("mirostat: state overlaps mirostat: state",
                into(lk::mirostat(5, 1, states) | lk::mirostat(3, 1, states)));
  chain = lk::dynamic_chain(lk::bias(floats.data()));
  CHECK_REFUSED("output overlaps bias: values", apply(lk::rows(floats, count, width)));

  const lk::dynamic_chain best = lk::top_k(1);
  const auto listed = lk::rows(ints, count, 1);
  CHECK_REFUSED("ids overlaps pages: table", under_test().select(best, input, {.ids = listed, .pages = {listed, 16}}));
  CHECK_REFUSED("counts overlaps windows: lengths",
                under_test().select(best, input, {.counts = ints}, window_call{0, lk::per_row(ints)}));
  input.first_rows = ints.data();
  CHECK_REFUSED("tokens overlaps first_rows: count", into({}));
}

TEST_CASE("an output may lie just past what a chain reads") {
  arena memory(under_test());
  const auto text = memory.copy_of<int>({2, 1, unwritten});
  const auto floats = memory.copy_of<float>({0, 0, 0, unwritten});
  const stored_matrix logits(memory, {{1, 2, 3}});
  const dynamic_chain chain =
      lk::presence_penalty(9, {.tokens = text, .length = 2}) | lk::bias(floats.data()) | lk::temperature(0);
  under_test().sample(chain, {logits.view()}, {1, 0}, {.tokens = text.subspan(2), .logprobs = floats.subspan(3)});
  CHECK(memory.read(text) == std::vector{2, 1, 0});
}

class two_sequences {
 protected:
  void advance(const token_list& drawn) { under_test().call(advance_call{memory.copy_of(drawn), state}); }

  arena memory{under_test()};
  stored_loop stored{memory, {.sequences = {{{7}}, {{8}}}, .slots = {1, 0}}};
  lk::decode_state state = stored.state();
  std::span<int> numbers = memory.filled(2, 1);
};

TEST_CASE_FIXTURE(two_sequences, "limits on new tokens and stop sequences need the prompt's length") {
  state.prompt_length = {};
  state.stops = {.max_new_tokens = 20};
  CHECK_REFUSED("stops: max_new_tokens needs the prompt_length", advance({1, 2}));
  state.stops = {.sequences = {numbers, numbers}};
  CHECK_REFUSED("stops: sequences needs the prompt_length", advance({1, 2}));
  state.stops = {.end_tokens = numbers, .max_length = 9};
  advance({3, 2});
  CHECK(stored.read()[1].tokens == token_list{8, 3});
}

TEST_CASE_FIXTURE(two_sequences, "stop sequences need both of their lists") {
  state.stops = {.sequences = {.tokens = numbers}};
  CHECK_REFUSED("stops: sequences has tokens but no ends", advance({1, 2}));
  state.stops = {.sequences = {.ends = numbers}};
  CHECK_REFUSED("stops: sequences has ends but no tokens", advance({1, 2}));
}

TEST_CASE_FIXTURE(two_sequences, "a state with slots takes nothing by row") {
  const lk::decode_state sound = state;
  state.prompt_length = lk::per_row(numbers);
  CHECK_REFUSED("state: prompt_length goes by row", advance({1, 2}));
  CHECK_REFUSED("prompt_length goes by row", state.history());
  CHECK_REFUSED("the seed goes by row", sound.noise(lk::per_row(numbers)));
  state = sound;
  state.stops = {.max_new_tokens = lk::per_row(numbers)};
  CHECK_REFUSED("stops: max_new_tokens goes by row", advance({1, 2}));
  state.stops = {.end_tokens = lk::rows(numbers, 2, 1)};
  CHECK_REFUSED("stops: end_tokens goes by row", advance({1, 2}));
}

TEST_CASE_FIXTURE(two_sequences, "a state's own arrays are not its limits") {
  state.lengths = numbers;
  state.prompt_length = lk::per_row(numbers, memory.copy_of<int>({1, 0}));
  CHECK_REFUSED("state: lengths overlaps state: prompt_length", advance({1, 2}));
}

TEST_CASE_FIXTURE(two_sequences, "two rows in one slot add nothing to it, but a padding row may keep an old slot") {
  state.slots = numbers;
  advance({5, -1});
  CHECK(stored.read()[1] == sequence_data{{8, 5}, lk::finish_reason::none, 1});

  if (under_test().checks_memory()) {
    CHECK_REFUSED("state: slots: rows 0 and 1 share slot 1", advance({1, 2}));
    return;
  }
  advance({1, 2});
  CHECK(stored.read()[1] == sequence_data{{8, 5}, lk::finish_reason::no_token, 1});
}

TEST_CASE("two rows on one state of a stage leave it as it is") {
  arena memory(under_test());
  const auto states = memory.filled(3, lk::mirostat_state{});
  const stored_matrix logits(memory, matrix(4, {1, 2, 3}));
  const dynamic_chain chain = lk::mirostat(5, 0.1f, lk::per_row(states, memory.copy_of<int>({1, 2, 1, 2})));
  const stored_draws out(memory, 4);
  const auto sample = [&](int live) {
    under_test().sample(chain, {logits.view(), memory.filled(1, live).data()}, {1, 0}, out.all());
  };
  if (under_test().checks_memory()) {
    CHECK_REFUSED("mirostat: state: rows 0 and 2 share slot 1", sample(3));
  } else {
    sample(3);
    CHECK(out.read().status == std::vector{refused, lk::row_status::ok, refused, lk::row_status::ok});
  }
  CHECK(memory.read(states)[1].started == 0);
  sample(2);
  CHECK(memory.read(states)[1].started == 1);
}

}  // namespace
}  // namespace llmkit_test
