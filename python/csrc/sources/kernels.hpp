// Defines `run_on_source`, for the files that compile one source's kernels.
#pragma once

#include "sources/tasks.hpp"

namespace llmkit_torch {

template <class On, class Source, class Task>
void run_on_source(On& on, const lk::detail::spliced_chain& chain, const Source& logits, const Task& task) {
  task(on, chain, logits);
}

}  // namespace llmkit_torch

#define LLMKIT_TASK(On, Source, Task) \
  template void run_on_source(On&, const lk::detail::spliced_chain&, const Source&, const Task&)

#define LLMKIT_SAMPLE_AND_SCORE(On, Source)              \
  LLMKIT_TASK(On, Source, sample_task);                  \
  LLMKIT_TASK(On, Source, score_one_task<std::int32_t>); \
  LLMKIT_TASK(On, Source, score_one_task<std::int64_t>); \
  LLMKIT_TASK(On, Source, score_list_task)
