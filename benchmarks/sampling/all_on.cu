// Eleven stages in llama.cpp's order.
#include "chains.cuh"

void bench::time_all_on(sampling_cases& cases, inputs& in) {
  const auto with = [&](token_mix mix, int length) { return sampling(in, all_on_chain(in.past(mix, length))); };
  cases.time({"all on", {35, 60, 130, 420}}, with(token_mix::zipf, 2048));
  cases.time({"all on, uniform history"}, with(token_mix::uniform, 2048));
  cases.time({"all on, history 20,480"}, with(token_mix::zipf, 20480));
  cases.time({"all on, history 204,800"}, with(token_mix::zipf, 204800));
  cases.time({"all on, one token 2,048 times"}, with(token_mix::one, 2048));
  cases.time({"all on, one token 20,480 times"}, with(token_mix::one, 20480));
  cases.time({"all on, one token 204,800 times"}, with(token_mix::one, 204800));

  // The type makes sure that this is the same kernel.
  const lk::history past = in.past();
  const decltype(all_on_chain(past)) mostly_off =
      lk::repetition_penalty(1, past) | lk::presence_penalty(0, past) | lk::frequency_penalty(0, past) |
      lk::dry(0, past) | lk::top_n_sigma(0) | lk::top_k(50) | lk::typical(1) | lk::top_p(0.9f) | lk::min_p(0) |
      lk::xtc(0, 0) | lk::temperature(0.8f);
  cases.time({"all off but top-k, top-p, temperature"}, sampling(in, mostly_off));
}
