// Every built-in stage. Listing one here puts it into `dynamic_chain` and the text form.
#pragma once

#include <llmkit/core/type_set.hpp>
#include <llmkit/stages/biases.hpp>
#include <llmkit/stages/choosing.hpp>
#include <llmkit/stages/counted_penalties.hpp>
#include <llmkit/stages/cutoffs.hpp>
#include <llmkit/stages/feedback.hpp>
#include <llmkit/stages/gating.hpp>
#include <llmkit/stages/masks.hpp>
#include <llmkit/stages/penalties.hpp>
#include <llmkit/stages/repetition.hpp>
#include <llmkit/stages/softcap.hpp>
#include <llmkit/stages/sparse_mixer.hpp>
#include <llmkit/stages/temperature.hpp>
#include <llmkit/stages/thinking_budget.hpp>
#include <llmkit/stages/truncation.hpp>
#include <llmkit/stages/xtc.hpp>

namespace llmkit::detail {

// In three tiers, each with all of the one before. A kernel that knows fewer types of stage is faster, and a
// `dynamic_chain` runs in that of the first tier that holds it. The engine tries types in this order.

using plain_stages = type_set<temperature_stage, top_k_stage, top_p_stage, min_p_stage>;

using listing_stages = union_of<plain_stages,
                                type_set<repetition_penalty_stage, presence_penalty_stage, frequency_penalty_stage,
                                         bitmask_stage, logit_bias_stage, ban_stage, min_tokens_stage>,
                                counted_penalty_stages>;

/// What `route` runs of a `dynamic_chain` in one warp.
using routing_stages = type_set<top_k_stage, choice_start, choice_end, sigmoid_stage, bias_stage, normalize_stage,
                                scale_stage, top_groups_stage, softmax_stage, sqrt_softplus_stage, pick_stage,
                                bitmask_stage, ban_stage, temperature_stage, top_p_stage, min_p_stage, softcap_stage,
                                scale_each_stage, clamped_normalize_stage, sparse_mixer_stage>;

/// What `select` runs of a `dynamic_chain` by counting.
using counting_stages = type_set<top_k_stage, above_stage, temperature_stage>;

using built_in_stages =
    union_of<listing_stages,
             type_set<dry_stage, top_n_sigma_stage, typical_stage, xtc_stage, allow_stage, sequence_bias_stage,
                      no_repeat_ngram_stage, epsilon_cutoff_stage, eta_cutoff_stage, dynamic_temperature_stage,
                      above_stage, mirostat_stage, adaptive_p_stage, thinking_budget_stage>,
             routing_stages>;

}  // namespace llmkit::detail
