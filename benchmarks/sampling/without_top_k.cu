// Short chains in which no top-k bounds the entries that matter.
#include "chains.cuh"

void bench::time_without_top_k(sampling_cases& cases, inputs& in) {
  const auto heat = lk::temperature(0.8f);
  cases.time({"greedy", {4.5f, 15.5f, 48, 178}}, sampling(in, lk::temperature(0)));
  cases.time({"temperature alone", {4.2f, 20, 56, 188}}, sampling(in, heat));
  cases.time({"temperature, min-p", {8, 20, 56, 188}}, sampling(in, heat | lk::min_p(0.05f)));

  const auto nucleus = sampling(in, heat | lk::top_p(0.9f));
  cases.time({"temperature, top-p", {13, 31, 72, 220}}, nucleus);
  cases.time({"temperature, top-p, flat", {20, 75, 140, 400}, shape::flat}, nucleus);
  cases.time({"temperature, top-p, real logits", cliff, shape::real, in.real_width()}, nucleus);
  cases.time({"temperature, top-p, constant", cliff, shape::constant}, nucleus);
  cases.time({"temperature, top-p, rising", cliff, shape::rising}, nucleus);

  const auto with_logprobs = sampling(in, heat | lk::top_p(0.9f), true);
  cases.time({"temperature, top-p, with logprobs"}, with_logprobs);
  cases.time({"temperature, top-p, flat, with logprobs", {}, shape::flat}, with_logprobs);
}
