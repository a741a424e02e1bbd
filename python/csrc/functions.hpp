// What the module offers. `_native.pyi` has the signatures, and the package's Python says what each is for.
#pragma once

#include "bridge/call.hpp"

namespace llmkit_torch {

// The operators. Each takes a tuple that it reads and a tuple that it writes.

void sample(call& own);
void apply(call& own);
void score_tokens(call& own);
void quantise_head(call& own);

void route(call& own);
void group_by_expert(call& own);
void gather_rows(call& own);
void combine_rows(call& own);
void update_bias(call& own);

void select(call& own);
void convert_indices(call& own);
void random_subsets(call& own);

void advance(call& own);
void fill_counts(call& own);
void pad_mask(call& own);
void add_to_perplexity(call& own);
void verify_by_matching(call& own);
void verify_by_rejection(call& own);

// The functions that return something.

reference check_text(call& own);
reference store_chain(call& own);
reference head_bytes(call& own);
reference make_shard(call& own);
reference mean_loss(call& own);
reference index_sizes(call& own);
reference measure_activation(call& own);

reference make_stop_matcher(call& own);
reference copy_stop_matcher(call& own);
reference feed_stop_matcher(call& own);
reference flush_stop_matcher(call& own);
reference matched_stop(call& own);

reference router_presets(call& own);
reference read_generation_config(call& own);
reference generation_chain(call& own);
reference read_router_config(call& own);
reference read_router_tensors(call& own);
reference read_tensor(call& own);

}  // namespace llmkit_torch
