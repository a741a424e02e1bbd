// Samplers, and the other steps of a decode loop.
#include "npy.hpp"
#include "sampling_cases.cuh"
#include "suite.hpp"

namespace bench {
namespace {

void run_back_to_back(report& out, const options& chosen) {
  const npy::array real = npy::read(chosen.logits);
  if (real.width() > 262144) llmkit::detail::refuse("--logits has rows wider than 262144");

  inputs in(chosen.width.value_or(usual_vocabulary), static_cast<int>(real.width()));
  sampling_cases cases(out, chosen, back_to_back(), {in.copy_of(real.values), static_cast<int>(real.rows())});
  time_top_k(cases, in);
  time_without_top_k(cases, in);
  time_penalties_and_masks(cases, in);
  time_all_on(cases, in);
  time_score_tokens(cases, in);
  time_perplexity(cases, in);
  time_dynamic(cases, in);
  time_compiled(cases, in);
  time_row_chains(cases, in);
}

void run_in_step(report& out, const options& chosen) {
  inputs in(chosen.width.value_or(in_decode_step().vocabulary), 0);
  sampling_cases cases(out, chosen, in_decode_step());
  time_step_cuts(cases, in);
  time_step_penalties(cases, in);
  time_step_dynamic(cases, in);
  time_random_chains(out, cases, in);
}

void run(report& out, const options& chosen) {
  run_back_to_back(out, chosen);
  time_drafts(out, chosen);
  run_in_step(out, chosen);
}

const register_suite registered({"sampling", true, run});

}  // namespace
}  // namespace bench
