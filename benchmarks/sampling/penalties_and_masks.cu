// What a server adds to the top-k chain: three penalties and min-p, a grammar's mask, DRY or a thinking budget.
#include <cstddef>
#include <span>
#include <vector>

#include "chains.cuh"

namespace bench {
namespace {

/// `count` numbers from `first` on, `step` apart.
std::span<const int> sequence_of(inputs& in, int count, int first, int step = 1) {
  std::vector<int> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = first + i * step;
  return {in.copy_of(numbers), numbers.size()};
}

/// The breakers lie past the vocabulary, so that none ends the search for one.
void time_breakers(sampling_cases& cases, inputs& in) {
  const auto with = [&](const lk::dry_options& options) {
    return sampling(in, lk::dry(0.8f, in.past(), options) | top_k_chain());
  };
  cases.time({"DRY chain"}, with({}));
  cases.time({"DRY chain, 256 breakers"}, with({.breakers = sequence_of(in, 256, in.vocabulary())}));
  cases.time({"DRY chain, 256 breakers of 3 tokens"},
             with({.breakers = sequence_of(in, 3 * 256, in.vocabulary()), .breaker_ends = sequence_of(in, 256, 3, 3)}));
}

void time_thinking_budget(sampling_cases& cases, inputs& in) {
  constexpr int length = 20480;
  constexpr int open = 1;
  const auto with = [&](int budget, int first_token) {
    std::vector<int> tokens(std::size_t{most_rows} * length);
    for (std::size_t at = 0; at < tokens.size(); at += length) tokens[at] = first_token;
    const lk::history past{.tokens = lk::rows(in.copy_of(tokens), most_rows, length), .prompt_length = 1};
    return sampling(in, lk::thinking_budget(budget, {sequence_of(in, 1, open), sequence_of(in, 1, open + 1)}, past) |
                            top_k_chain());
  };
  cases.time({"thinking budget, not reached"}, with(length, open));
  cases.time({"thinking budget, closed 20,480 back"}, with(1024, open + 1));
  cases.time({"thinking budget, forcing after 20,480"}, with(1024, open));
}

}  // namespace
}  // namespace bench

void bench::time_penalties_and_masks(sampling_cases& cases, inputs& in) {
  const auto with = [&](token_mix mix, int length) { return sampling(in, penalties_chain(in.past(mix, length))); };
  cases.time({"penalties chain", {15, 27, 65, 228}}, with(token_mix::zipf, 2048));
  cases.time({"penalties chain, clustered", {}, shape::clustered}, with(token_mix::zipf, 2048));
  cases.time({"penalties chain, uniform history"}, with(token_mix::uniform, 2048));
  cases.time({"penalties chain, history 20,480"}, with(token_mix::zipf, 20480));
  cases.time({"penalties chain, history 204,800"}, with(token_mix::zipf, 204800));

  cases.time({"mask chain", {11, 22, 60, 205}}, sampling(in, mask_chain(in.masks())));
  cases.time({"mask chain, 0.1% allowed"}, sampling(in, mask_chain(in.masks(0.001f))));

  time_breakers(cases, in);
  time_thinking_budget(cases, in);
}
