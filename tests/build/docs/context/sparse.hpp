#pragma once

#include "all_pages.hpp"

namespace manual::sparse_page {

matrix<float> read(std::int64_t first_row);

extern int width, neuron_count, head_count, total_rows;
extern int *neurons, *head_pairs, *starts, *lengths, *slots, *counts;
extern matrix<int> pages, ids, pairs, others, mask, active, idle;
extern matrix<float> neuron_logits, head_logits, scores, source, activations;
extern lk::index_outputs outputs;

}  // namespace manual::sparse_page
