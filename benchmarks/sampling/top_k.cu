// Temperature, top-k and top-p, on every shape of row.
#include <cuda_bf16.h>

#include <cstddef>

#include "chains.cuh"

void bench::time_top_k(sampling_cases& cases, inputs& in) {
  const auto usual = sampling(in, top_k_chain());
  cases.time({"temperature, top-k, top-p", top_k_target}, usual);
  cases.time({"top-k chain, clustered", {12, 23, 58, 195}, shape::clustered}, usual);
  cases.time<__nv_bfloat16>({"top-k chain, bfloat16", {9, 14.5f, 33, 105}}, usual);

  cases.time({"top-k chain, real logits", cliff, shape::real, in.real_width()}, usual);
  cases.time({"top-k chain, width 50,257", cliff, shape::peaked, 50257}, usual);
  cases.time<__nv_bfloat16>({"top-k chain, width 50,257, bfloat16", cliff, shape::peaked, 50257}, usual);
  cases.time({"top-k chain, width 262,144", cliff, shape::peaked, 262144}, usual);
  cases.time({"top-k chain, k = 5,000", cliff}, sampling(in, top_k_chain(5000)));
  cases.time({"top-k chain, k = 5,000, flat", cliff, shape::flat}, sampling(in, top_k_chain(5000)));
  cases.time({"top-k chain, constant", cliff, shape::constant}, usual);
  cases.time({"top-k chain, rising", cliff, shape::rising}, usual);

  cases.time({"top-k chain, k = 128"}, sampling(in, top_k_chain(128)));
  cases.time({"temperature, top-k 200", {9}}, sampling(in, lk::temperature(0.8f) | lk::top_k(200) | lk::top_p(1)));
  cases.time({"top-k chain, k = 1,024", {12}}, sampling(in, top_k_chain(1024)));
  cases.time({"top-k chain, k = 500"}, sampling(in, top_k_chain(500)));
  cases.time({"top-k chain, with logprobs"}, sampling(in, top_k_chain(), true));

  auto* scores = in.zeroed<float>(std::size_t{most_rows} * in.vocabulary());
  cases.time({"top-k chain, apply"}, [=](lk::gpu& on, const lk::row_span<float>& logits, int /*step*/) {
    lk::apply(on, top_k_chain(), logits, lk::rows(scores, logits.extent(0), logits.extent(1)));
  });
}
