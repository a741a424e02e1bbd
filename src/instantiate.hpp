// Defines the boundary of llmkit::compiled. cmake/compiled.cmake writes the files that include this, each of which
// names a place, a type of score and some operations.
#pragma once

#include <llmkit/decode/perplexity.hpp>
#include <llmkit/decode/verify_drafts.hpp>
#include <llmkit/kernels/sample.hpp>
#include <llmkit/kernels/score_tokens.hpp>
#include <llmkit/runtime/run_route.hpp>
#include <llmkit/runtime/run_select.hpp>

namespace llmkit::detail {

template <class On, class T, class Job>
void run_compiled(On& on, const spliced_chain& chain, const batch<T>& input, const Job& job) {
  job_kernels<Job>::launch(on, chain, input, job);
}

}  // namespace llmkit::detail

#define LLMKIT_JOB(On, T, ...) \
  template void run_compiled(On&, const spliced_chain&, const batch<T>&, const __VA_ARGS__&)

// The jobs of each `operation`. A draft's plain logits, whose type may not be the target's, go through one of `apply`.
#define LLMKIT_SAMPLE(On, T) LLMKIT_JOB(On, T, sample_job<batch_results<true>>)
#define LLMKIT_APPLY(On, T)     \
  LLMKIT_JOB(On, T, apply_job); \
  LLMKIT_JOB(On, T, node_job<draft_scaling>)
#define LLMKIT_SCORE_TOKENS(On, T) LLMKIT_JOB(On, T, score_tokens_job<true>)
#define LLMKIT_SELECT(On, T) LLMKIT_JOB(On, T, select_job)
#define LLMKIT_ROUTE(On, T) LLMKIT_JOB(On, T, route_job)
#define LLMKIT_PERPLEXITY(On, T) LLMKIT_JOB(On, T, loss_job)
#define LLMKIT_VERIFY(On, T)              \
  LLMKIT_JOB(On, T, node_job<matching>);  \
  LLMKIT_JOB(On, T, node_job<rejection>); \
  LLMKIT_JOB(On, T, node_job<draft_keeping>)
