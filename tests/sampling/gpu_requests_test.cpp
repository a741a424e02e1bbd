// What a server's requests ask for, in captured graphs.
#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/text.hpp>
#include <vector>

#include "gpu/fixtures.hpp"
#include "support/decode_checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {

TEST_CASE("a graph closes each request's thought when its budget is spent") {
  constexpr int count = 3;
  gpu_backend on;
  arena memory(on);
  std::vector<float> row(splittable_width);
  row[3] = 64;
  const stored_matrix logits(memory, matrix(count, row), {});
  const stored_loop loop(memory, {.sequences = std::vector<sequence_data>(count, {{7}}), .prompt_length = 1});
  lk::bindings names;
  names.bind("past", loop.state().history()).bind("budgets", lk::per_row(memory.copy_of(std::vector{0, 2, -1})));
  const lk::parsed_chain parsed(on.place(), "thinking_budget($budgets, [7], [8, 9], $past) | top_k(50)", names);
  const auto tokens = memory.filled(count, unwritten);

  on.place().reserve(parsed.chain(), count, splittable_width);
  const graph step(on.stream(), [&] {
    CHECK_REFUSED("its stream is being captured", lk::parsed_chain(on.place(), "ban([1])"));
    on.sample(parsed.chain(), {logits.view()}, loop.state().noise(1), {.tokens = tokens});
    on.call(advance_call{tokens, loop.state()});
  });
  for (int i = 0; i < 5; ++i) step.replay();
  const std::vector<sequence_data> texts = loop.read();
  CHECK(texts.at(0).tokens == token_list{7, 8, 9, 3, 3, 3});
  CHECK(texts.at(1).tokens == token_list{7, 3, 3, 8, 9, 3});
  CHECK(texts.at(2).tokens == token_list{7, 3, 3, 3, 3, 3});
}

TEST_CASE("a graph follows the breakers in memory, and measures the entropy of split rows after a reserve") {
  gpu_backend on;
  arena memory(on);
  const stored_matrix logits(memory, {std::vector<float>(splittable_width)}, {});
  const lk::history past{memory.copy_of(std::vector{4, 5, 1, 2, 3, 0, 4, 5, 1, 2})};
  const auto breaker = memory.filled(2, 0);
  const dynamic_chain chain = lk::dry(1, past, {.base = 2, .breakers = breaker, .breaker_ends = memory.filled(1, 2)});
  const auto logprob = memory.filled<float>(1, unwritten);
  const auto entropy = memory.filled<float>(1, unwritten);
  const auto token = memory.filled(1, 3);

  force_splits(on, 2);
  on.place().reserve(chain, 1, splittable_width);
  const graph captured(
      on.stream(), [&] { on.score_tokens(chain, {logits.view()}, token, {.logprobs = logprob, .entropy = entropy}); });
  const double log_width = std::log(splittable_width);
  for (const int first : {4, 6}) {
    memory.write(breaker, {first, 5});
    captured.replay();
    CHECK(memory.read(logprob).at(0) + log_width == doctest::Approx(first == 4 ? -1 : -4).epsilon(1e-3));
    CHECK(memory.read(entropy).at(0) == doctest::Approx(log_width).epsilon(1e-4));
  }
}

TEST_CASE("a graph scores the lists that it finds in memory") {
  constexpr int count = 2;
  constexpr int each = 3;
  gpu_backend on;
  const test_case call = flat_batch(count, splittable_width);
  stored_case stored(on, call);
  const auto tokens = stored.memory.filled<std::int64_t>(std::size_t{count} * each, 0);
  const auto ranks = stored.memory.filled<std::int64_t>(tokens.size(), unwritten);
  on.place().reserve(std::get<dynamic_chain>(stored.chain), count, splittable_width);
  const graph captured(on.stream(), [&] {
    on.score_lists(stored.chain, stored.input,
                   {.tokens = lk::rows(tokens, count, each), .out = {.ranks = lk::rows(ranks, count, each)}});
  });
  CHECK(captured.nodes() == 1);
  stored.memory.write(tokens, stored.score(token_list(count), each).top_ids);
  captured.replay();
  CHECK(stored.memory.read(ranks) == token_list{1, 2, 3, 1, 2, 3});
}

}  // namespace llmkit_test
