// Raw log-probabilities and the top 20, as OpenAI's API returns them; the entropy; and lists of tokens.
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

  auto* entropy = in.zeroed<float>(most_rows);
  const auto one_token = [=](const lk::score_outputs& out) {
    return [=](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      lk::score_tokens(on, lk::chain(), logits, drawn + step * per_step, out);
    };
  };
  cases.time({"score_tokens, log-probability"}, one_token({.logprobs = logprobs}), draw);
  cases.time({"score_tokens, log-probability and entropy"}, one_token({.logprobs = logprobs, .entropy = entropy}),
             draw);

  auto* list_logprobs = in.zeroed<float>(per_step * lk::max_top);
  auto* list_ranks = in.zeroed<int>(per_step * lk::max_top);
  const auto lists_of = [&](int width, bool with_ranks) {
    const auto tokens = lk::rows(in.tokens(token_mix::uniform, width), most_rows, width);
    lk::score_list_outputs out{.logprobs = lk::rows(list_logprobs, most_rows, width)};
    if (with_ranks) out.ranks = lk::rows(list_ranks, most_rows, width);
    return [=](lk::gpu& on, const lk::row_span<float>& logits, int /*step*/) {
      lk::score_tokens(on, lk::chain(), logits, tokens, out);
    };
  };
  cases.time({"score_tokens, 8 random tokens"}, lists_of(8, false));
  cases.time({"score_tokens, 8 random tokens, ranks"}, lists_of(8, true));
  cases.time({"score_tokens, 1,024 random tokens, ranks"}, lists_of(lk::max_top, true));
}
