// The cases of a decode step, with chains that are put together at run time.
#include "step_chains.cuh"

namespace bench {

sampling_cases::step_work<step_score> dynamic_draw(const lk::dynamic_chain& chain, int* tokens) {
  return [=](lk::gpu& on, const lk::row_span<step_score>& logits, int step) {
    lk::sample(on, chain, logits, noise_at(step), tokens);
  };
}

void time_step_dynamic(sampling_cases& cases, inputs& in) {
  const auto time = [&](workload work, const lk::dynamic_chain& chain) {
    work.name = "dynamic step: " + work.name;
    cases.time<step_score>(work, dynamic_draw(chain, in.zeroed<int>(most_rows)));
  };
  for_each_step_cut(in, time);
  for_each_step_penalty(in, time);
}

}  // namespace bench
