// Perplexity, with a label for every row.
#include <cuda_bf16.h>

#include "chains.cuh"

void bench::time_perplexity(sampling_cases& cases, inputs& in) {
  auto* sum = in.zeroed<lk::perplexity_sum>(1);
  const int* labels = in.tokens(token_mix::zipf, 2);
  const auto adding = [=](lk::gpu& on, const auto& logits, int /*step*/) {
    lk::add_to_perplexity(on, lk::chain(), logits, lk::rows(labels, 1, logits.extent(0) + 1), sum);
  };
  constexpr figures near_the_floor{0, 0, 0, 1.25f};
  cases.time({.name = "perplexity", .times_the_floor = near_the_floor}, adding);
  cases.time<__nv_bfloat16>({.name = "perplexity, bfloat16", .times_the_floor = near_the_floor}, adding);
  cases.time({.name = "perplexity, width 50,257", .width = 50'257, .times_the_floor = near_the_floor}, adding);
}
