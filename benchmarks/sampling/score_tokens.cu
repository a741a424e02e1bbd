// Raw log-probabilities and the top 20, as OpenAI's API returns them.
#include <cstddef>

#include "chains.cuh"

void bench::time_score_tokens(sampling_cases& cases, inputs& in) {
  constexpr int top = 20;
  constexpr std::size_t per_step = most_rows;
  auto* logprobs = in.zeroed<float>(most_rows);
  auto* ranks = in.zeroed<int>(most_rows);
  auto* top_ids = in.zeroed<int>(per_step * top);
  auto* top_logprobs = in.zeroed<float>(per_step * top);
  const auto scoring = [&](const int* tokens, bool with_ranks) {
    return [=](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      lk::score_outputs out{.logprobs = logprobs,
                            .top_ids = lk::rows(top_ids, logits.extent(0), top),
                            .top_logprobs = lk::rows(top_logprobs, logits.extent(0), top)};
      if (with_ranks) out.ranks = ranks;
      lk::score_tokens(on, lk::chain(), logits, tokens + step * per_step, out);
    };
  };

  // Each step has other logits, and so its own tokens.
  auto* drawn = in.zeroed<int>(per_step * calls_per_graph);
  const auto draw = [=](lk::gpu& on, const lk::row_span<float>& logits, int step) {
    lk::sample(on, lk::temperature(0.8f), logits, noise_at(step), drawn + step * per_step);
  };
  cases.time({"score_tokens, top 20", {12, 24, 62, 210}}, scoring(drawn, false), draw);
  cases.time({"score_tokens, top 20, ranks"}, scoring(drawn, true), draw);
  const int* random = in.tokens(token_mix::uniform, calls_per_graph);
  cases.time({"score_tokens, top 20, ranks of random tokens"}, scoring(random, true));
}
