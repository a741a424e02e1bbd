// Cuts and log-probabilities in a decode step.
#include "step_chains.cuh"

void bench::time_step_cuts(sampling_cases& cases, inputs& in) {
  for_each_step_cut(in, time_in_step{cases, in});

  constexpr int top = 5;
  constexpr std::size_t listed = std::size_t{most_rows} * top;
  const lk::sample_outputs out{.tokens = in.zeroed<int>(most_rows),
                               .logprobs = in.zeroed<float>(most_rows),
                               .ranks = in.zeroed<int>(most_rows),
                               .top_ids = lk::rows(in.zeroed<int>(listed), most_rows, top),
                               .top_logprobs = lk::rows(in.zeroed<float>(listed), most_rows, top),
                               .raw = true};
  cases.time<step_score>({"step: Qwen3's chain, raw top 5", {13, 15, 40}, shape::clustered},
                         [=](lk::gpu& on, const lk::row_span<step_score>& logits, int step) {
                           lk::sample(on, qwen3_chain(), logits, noise_at(step), out);
                         });
  cases.time<step_score>({"step: top-p, with logprobs", {25, 35, 100}, shape::clustered},
                         sampling(in, lk::top_p(0.95f), true));
}
