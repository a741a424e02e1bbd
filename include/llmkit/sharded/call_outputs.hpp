// What the job of `sample` or `score_tokens` asks for, in one form.
#pragma once

#include <cstdint>
#include <llmkit/kernels/sample.hpp>
#include <llmkit/kernels/score_tokens.hpp>
#include <llmkit/sharded/share_results.hpp>

namespace llmkit::detail {

struct call_outputs {
  row_results results;
  input_array scored = {};  ///< The tokens that the figures are for: the given ones, or else the drawn ones.
  bool has_scores = false;  ///< Whether it wants more than a draw gives by itself.
  bool is_raw = false;
  output_words words = {};

  void list_words() {
    const score_outputs& out = results.scorer.out;
    words.add(results.tokens);
    words.add(out.logprobs);
    words.add(out.ranks);
    words.add(out.top_ids);
    words.add(out.top_logprobs);
    words.add(out.status);
    words.add(out.entropy);
    words.add(results.listed.logprobs);
    words.add(results.listed.ranks);
  }
};

template <class Results>
call_outputs outputs_of(const sample_job<Results>& job) {
  const region drawn = job.results.tokens.memory();
  call_outputs asked{.results = {job.results.tokens, job.results.scorer},
                     .scored = drawn.element_bytes == 8
                                   ? input_array(static_cast<const std::int64_t*>(drawn.data), drawn.count)
                                   : input_array(static_cast<const std::int32_t*>(drawn.data), drawn.count),
                     .has_scores = job.results.has_scores,
                     .is_raw = job.results.raw && job.results.has_scores};
  asked.list_words();
  return asked;
}

template <bool Lists>
call_outputs outputs_of(const score_tokens_job<Lists>& job) {
  call_outputs asked{.results = {{}, job.scorer, job.further.listed}, .scored = job.tokens, .has_scores = true};
  asked.list_words();
  return asked;
}

/// The job without its raw figures, which the candidates cannot give.
template <class Results>
sample_job<Results> after_chain_only(const sample_job<Results>& job) {
  if (!job.results.raw) return job;
  return {job.noise, Results(job.results.tokens, {.status = job.results.status}, false), job.states};
}

template <class Job>
Job after_chain_only(const Job& job) {
  return job;
}

}  // namespace llmkit::detail
