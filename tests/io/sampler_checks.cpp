#include "io/sampler_checks.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend/stored_matrix.hpp"

namespace llmkit_test {

void check_lists_of_sampler(backend& on, const sampler_maker& make) {
  arena memory(on);
  const lk::history past{.tokens = lk::rows(memory.copy_of<int>({9, 9, 9, 9, 9, 9, 0, 9, 9, 9, 9, 1}), 3, 4),
                         .length = lk::per_row(memory.copy_of<int>({2, 3, 4})),
                         .prompt_length = 2};
  lk::model_sampler sampler = make({}, past);
  {
    lk::model_sampler first = make({.sequence_bias = {{{2}, 100}, {{0, 3}, 4}, {{2}, 2}},
                                    .bad_words_ids = {{1, 4}, {7}, {5}},
                                    .min_length = 4,
                                    .suppress_tokens = {6},
                                    .begin_suppress_tokens = {0},
                                    .do_sample = true,
                                    .temperature = 2,
                                    .end_tokens = {8, 7}},
                                   past);
    sampler = std::move(first);
  }

  const stored_matrix scores(memory, matrix(3, std::vector<float>(9, 2)));
  on.apply(sampler.chain(), {scores.view()}, scores.view());
  constexpr float out = -INFINITY;
  CHECK(scores.read() == matrix{{out, 1, 2, 1, 1, out, out, out, out},  // nothing generated yet
                                {1, 1, 2, 3, 1, out, out, out, out},    // after a 0, and one short of `min_length`
                                {1, 1, 2, 1, out, out, out, 1, 1}});    // after a 1, and free to end

  std::vector<std::int32_t> end_tokens(sampler.end_tokens().size());
  on.copy(end_tokens.data(), sampler.end_tokens().data(), sampler.end_tokens().size_bytes());
  CHECK(end_tokens == std::vector{8, 7});
}

}  // namespace llmkit_test
