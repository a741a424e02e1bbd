// Penalties over long texts in a decode step.
#include "step_chains.cuh"

void bench::time_step_penalties(sampling_cases& cases, inputs& in) {
  for_each_step_penalty(in, time_in_step{cases, in});
}
