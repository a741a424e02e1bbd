// The decode loop's operations as users write them.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <llmkit/decode.hpp>
#include <llmkit/sampling.hpp>
#include <span>
#include <vector>

#include "support/refusal.hpp"

namespace lk = llmkit;

TEST_CASE("each position of a draft may have a chain of its own, such as a grammar's mask") {
  const std::vector<float> logits{3, 2, 1, 3, 2, 1, 3, 2, 1};
  const std::vector<std::uint32_t> masks{0b110, 0b100, 0b111};
  const std::vector<int> drafts{1, 2};
  std::vector<int> text(4);
  int length = 0;
  lk::finish_reason finished{};
  int accepted = 0;
  int next = 0;
  const auto chain_at = [&](int position) {
    return lk::bitmask(lk::rows(&masks.at(position), 1, 1)) | lk::temperature(0);
  };
  lk::verify_by_matching(lk::cpu{}, chain_at, lk::rows(logits, 3, 3), lk::rows(drafts, 1, 2), 0,
                         {lk::rows(text, 1, 4), &length, &finished}, {&accepted, &next});
  CHECK(accepted == 2);
  CHECK(next == 0);
  CHECK(length == 3);
}

TEST_CASE("a drafter's chain has no state, and reads the history that grows") {
  const std::vector<float> logits{3, 2, 1, 3, 2, 1};
  const std::vector<int> drafts{1};
  const std::vector<int> prompt{0};
  std::vector<lk::mirostat_state> states(1);
  std::vector<int> text(4);
  int length = 0;
  lk::finish_reason finished{};
  int accepted = 0;
  int next = 0;
  const auto verify = [&](const auto& draft_chain) {
    lk::verify_by_rejection(lk::cpu{}, lk::chain(), lk::rows(logits, 2, 3), lk::rows(drafts, 1, 1),
                            lk::drafter{draft_chain, lk::rows(logits, 1, 3)}, 0,
                            {lk::rows(text, 1, 4), &length, &finished}, {&accepted, &next});
  };
  const auto on_prompt = lk::presence_penalty(0.1f, {prompt});
  CHECK_REFUSED("a chain with state", verify(lk::mirostat(5, 0.1f, states)));
  CHECK_REFUSED("a history that does not grow", verify(on_prompt));
  CHECK(length == 0);
  verify([&](int /*position*/) { return on_prompt; });
  CHECK(length == accepted + 1);
}

TEST_CASE("a drafter's state inside a row's own chain makes that row refused") {
  const std::vector<float> logits(12);
  const std::vector<int> drafts{1, 1};
  std::vector<lk::mirostat_state> states(2);
  const std::vector<lk::dynamic_chain> chains{lk::mirostat(5, 0.1f, states), lk::top_k(2)};
  std::vector<int> text(8);
  std::vector<int> lengths(2);
  std::vector<lk::finish_reason> finished(2);
  std::vector<int> accepted(2);
  std::vector<int> next(2);
  std::vector<lk::row_status> status(2);
  lk::verify_by_rejection(lk::cpu{}, lk::chain(), lk::rows(logits, 4, 3), lk::rows(drafts, 2, 1),
                          lk::drafter{lk::row_chains(chains, 0), lk::rows(logits, 2, 3)}, 0,
                          {lk::rows(text, 2, 4), lengths, finished}, {accepted, next, status});
  CHECK(status == std::vector{lk::row_status::dead | lk::row_status::refused, lk::row_status::ok});
  CHECK(lengths[0] == 0);
  CHECK(lengths[1] > 0);
}

namespace {

/// Bans the last token of the text.
struct no_echo {
  struct bound {
    std::int64_t last;
    float operator()(float score, lk::coord at) const { return at.id == last ? -INFINITY : score; }
  };

  lk::history past;

  [[nodiscard]] bound bind(int row) const { return {past[row].last(1)[0]}; }
};

struct no_echo_ahead : no_echo {
  static constexpr bool runs_ahead = true;
};

}  // namespace

TEST_CASE("a block needs a stage of one's own to say that it runs ahead, and shows it each position's text") {
  const std::vector<float> logits{3, 2, 1, 3, 2, 1, 3, 2, 1};
  const std::vector<int> drafts{1, 0};
  std::vector<int> text(4);
  int length = 1;
  lk::finish_reason finished{};
  int accepted = 0;
  int next = 0;
  const lk::decode_state state{lk::rows(text, 1, 4), &length, &finished};
  const auto verify = [&](const auto& stage) {
    lk::verify_by_rejection(lk::cpu{}, stage | lk::temperature(0), lk::rows(logits, 3, 3), lk::rows(drafts, 1, 2),
                            lk::rows(logits, 2, 3), 0, state, {&accepted, &next}, {.by_block = true});
  };
  CHECK_REFUSED("must say runs_ahead", verify(no_echo{state.history()}));
  verify(no_echo_ahead{{state.history()}});
  CHECK(text == std::vector{0, 1, 0, 1});
}

TEST_CASE("a block shows a row's own chain each position's text, and refuses its state") {
  const std::vector<float> logits{3, 2, 1, 3, 2, 1, 3, 2, 1, 3, 2, 1};
  const std::vector<int> drafts{0, 0};
  std::vector<lk::mirostat_state> states(2);
  std::vector<int> text(4);
  std::vector<int> lengths(2);
  std::vector<lk::finish_reason> finished(2);
  std::vector<int> accepted(2);
  std::vector<int> next(2);
  const lk::decode_state state{lk::rows(text, 2, 2), lengths, finished};
  const std::vector<lk::dynamic_chain> chains{lk::mirostat(5, 0.1f, states),
                                              lk::presence_penalty(9, state.history()) | lk::temperature(0)};
  lk::verify_by_rejection(lk::cpu{}, lk::row_chains(chains, 2), lk::rows(logits, 4, 3), lk::rows(drafts, 2, 1),
                          lk::rows(logits, 2, 3), 0, state, {accepted, next}, {.by_block = true});
  CHECK(accepted == std::vector{0, 1});
  CHECK(next == std::vector{lk::dead_token, 1});
}

TEST_CASE("a block refuses a drafter with the state's steps, whatever its seed") {
  const std::vector<float> logits{3, 2, 1, 3, 2, 1};
  const std::vector<int> drafts{0};
  std::vector<int> text(2);
  int length = 0;
  lk::finish_reason finished{};
  int accepted = 0;
  int next = 0;
  const std::uint64_t seed = 5;
  const lk::decode_state state{lk::rows(text, 1, 2), &length, &finished};
  for (const lk::rng& noise : {state.noise(seed), state.noise(lk::on_device(&seed))}) {
    CHECK_REFUSED("the drafter has the state's steps",
                  lk::verify_by_rejection(lk::cpu{}, lk::temperature(0), lk::rows(logits, 2, 3), lk::rows(drafts, 1, 1),
                                          lk::drafter{lk::temperature(0), lk::rows(logits, 1, 3), noise}, 0, state,
                                          {&accepted, &next}, {.by_block = true}));
  }
}

TEST_CASE("a ragged batch may have no drafted token at all") {
  const std::vector<float> logits{1, 3, 2};
  const std::vector<int> drafts(1);
  const std::vector<int> offsets{0, 0};
  std::vector<int> text(2);
  int length = 0;
  lk::finish_reason finished{};
  int accepted = -1;
  int next = -1;
  lk::verify_by_matching(lk::cpu{}, lk::temperature(0), lk::rows(logits, 1, 3),
                         lk::ragged(std::span(drafts).first(0), offsets, 0), 0,
                         {lk::rows(text, 1, 2), &length, &finished}, {&accepted, &next});
  CHECK(accepted == 0);
  CHECK(next == 1);
}

TEST_CASE("masks may be of bool") {
  const std::array<int, 2> lengths{1, 2};
  std::array<bool, 4> flags{};
  lk::pad_mask(lk::cpu{}, lengths, 0, lk::rows(flags, 2, 2));
  CHECK(flags == std::array{false, true, false, false});

  const std::vector<float> logits(16);
  const std::array<int, 4> labels{};
  flags = {false, true, true, true};
  lk::perplexity_sum sum;
  lk::add_to_perplexity(lk::cpu{}, lk::chain(), lk::rows(logits, 4, 4), lk::rows(labels, 2, 2), lk::rows(flags, 2, 2),
                        &sum);
  CHECK(sum.tokens == 1);
  CHECK(sum.perplexity() == doctest::Approx(4));
}

TEST_CASE("a state gives stages its history, and draws its steps") {
  std::vector<int> text{5, 6, 0, 7, 0, 0};
  std::vector<int> lengths{2, 1};
  std::vector<std::int64_t> steps{10, 20};
  const std::vector<int> slots{1, 0, 2};
  lk::decode_state state{.tokens = lk::rows(text, 2, 3), .lengths = lengths.data(), .slots = slots, .prompt_length = 1};
  CHECK(state.history()[0][0] == 7);
  CHECK(state.history().generated(1).size() == 1);
  CHECK_FALSE(state.history()[2].given());
  CHECK(state.noise(0).step[1] == 2);
  state.steps = steps;
  CHECK(state.noise(0).step[0] == 20);
}
