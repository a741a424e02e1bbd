#pragma once

#include "all_pages.hpp"

namespace manual::serving_page {

void run_model(cudaStream_t stream);

extern int max_requests, max_batch, max_length, max_masks, mask_words, slot;
extern int *slots, *live_rows, *texts, *lengths, *prompt_lengths, *budgets, *masks, *mask_of_row, *ks;
extern float *logits, *penalties, *temperatures, *ps;
extern std::uint64_t* seeds;
extern int* thinking_budgets;
extern std::span<int> eos, think, end_think;
extern lk::finish_reason* finished;
extern lk::dynamic_chain* chains;
extern std::vector<lk::parsed_chain> parsed;
extern cudaGraph_t graph;

}  // namespace manual::serving_page
