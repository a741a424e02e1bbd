// Every built-in stage. Listing one here puts it into `dynamic_chain` and the text form.
#pragma once

#include <llmkit/core/type_set.hpp>
#include <llmkit/stages/biases.hpp>
#include <llmkit/stages/cutoffs.hpp>
#include <llmkit/stages/feedback.hpp>
#include <llmkit/stages/masks.hpp>
#include <llmkit/stages/penalties.hpp>
#include <llmkit/stages/repetition.hpp>
#include <llmkit/stages/temperature.hpp>
#include <llmkit/stages/truncation.hpp>
#include <llmkit/stages/xtc.hpp>

namespace llmkit::detail {

// The engine tries types in this order, so the common ones come first.
using built_in_stages =
    type_set<temperature_stage, top_k_stage, top_p_stage, min_p_stage, repetition_penalty_stage, presence_penalty_stage,
             frequency_penalty_stage, bitmask_stage, logit_bias_stage, ban_stage, allow_stage, min_tokens_stage,
             sequence_bias_stage, dry_stage, no_repeat_ngram_stage, top_n_sigma_stage, typical_stage, xtc_stage,
             epsilon_cutoff_stage, eta_cutoff_stage, dynamic_temperature_stage, above_stage, mirostat_stage,
             adaptive_p_stage>;

}  // namespace llmkit::detail
