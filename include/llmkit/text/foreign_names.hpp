// What to write for the names of other libraries. A test holds this table to docs/migrating.md.
#pragma once

#include <llmkit/text/names.hpp>
#include <string_view>

namespace llmkit::detail::text {

struct foreign_name {
  const char* names = "";  ///< With spaces between.
  const char* advice = "";
  const char* argument = "";  ///< Ours, where theirs is the name of an argument.
};

inline constexpr foreign_name foreign_names[] = {
    {"temp SS_Temperature", "write temperature(t)"},
    {"greedy argmax SS_Argmax", "write temperature(0)"},
    {"do_sample", "write temperature(0) if it is false, and nothing if it is true"},
    {"temp_ext dynatemp", "write dynamic_temperature(t, delta, exponent)"},
    {"temp_last", "write temperature(t) after the filters"},
    {"SS_TopK top_k_sampling_from_probs top_k_mask_logits", "write top_k(k)"},
    {"SS_TopP top_p_sampling_from_probs nucleus", "write top_p(p)"},
    {"SS_MinP min_p_sampling_from_probs", "write min_p(p)"},
    {"top_k_top_p_sampling_from_logits top_k_top_p_sampling_from_probs", "write top_k(k) | top_p(p)"},
    {"filter_apply_order", "write top_p(p) | top_k(k) for the joint order"},
    {"top_k_renorm_probs", "write top_k(k) | softmax()"},
    {"top_p_renorm_probs", "write top_p(p) | softmax()"},
    {"typ typ_p typical_p", "write typical(p)"},
    {"SS_XTC llama_sampler_init_xtc", "write xtc(threshold, probability), in that order"},
    {"penalties", "write repetition_penalty, frequency_penalty and presence_penalty, each with (penalty, $history)"},
    {"SS_RepP repeat_penalty rep_penalty", "write repetition_penalty(penalty, $history)"},
    {"SS_PresFreqP", "write frequency_penalty(penalty, $history) | presence_penalty(penalty, $history)"},
    {"sustain_range", "write a penalty's sustain=n", "sustain"},
    {"decay_range", "write a penalty's decay=n", "decay"},
    {"penalty_last_n repeat_last_n", "write a penalty's sustain=n, where 0 is off and -1 is all", "sustain"},
    {"SS_DRY", "write dry(multiplier, $history)"},
    {"dry_range", "write dry's last_n=n, but -1 in place of 0", "last_n"},
    {"dry_penalty_last_n", "write dry's last_n=n, where 0 is off and -1 is all", "last_n"},
    {"no_repeat_ngram_size", "write no_repeat_ngram(n, $history)"},
    {"dry_sequence_breakers seq_breakers", "write dry's breakers=$tokens, breaker_ends=$ends", "breakers"},
    {"SS_LogitBias", "write logit_bias($ids, $values)"},
    {"embedding_bias", "write bias($values)"},
    {"SS_BanTokens suppress_tokens bad_token_ids DisallowedTokensLogitsProcessor", "write ban($ids)"},
    {"begin_suppress_tokens", "write min_tokens(1, $ids, $history)"},
    {"allowed_token_ids", "write allow($ids)"},
    {"bad_words bad_words_ids bad", "write sequence_bias($tokens, $ends, $biases, $history), with biases of -inf"},
    {"min_new_tokens", "write min_tokens(count, $ids, $history)"},
    {"thinking_token_budget reasoning_budget ThinkingBudgetLogitProcessor",
     "write thinking_budget(budget, $open, $close, $history)"},
    {"grammar logit_mask structured_outputs guided_decoding json_schema regex ebnf structural_tag",
     "write bitmask($words), with the mask of your grammar engine"},
    {"grammar_first", "write bitmask($words) before the filters"},
    {"mirostat_v2", "write mirostat(tau, eta, $state)"},
    {"llama_sampler_init_mirostat mirostat_v1", "llmkit has only version 2, as mirostat(tau, eta, $state)"},
    {"SS_AdaptiveP", "write adaptive_p(target, decay, $state)"},
    {"ComboSampler SamplingParams generate", "write a stage for each of its settings, as in docs/migrating.md"},
    {"dist SS_Sample sampling_from_logits sampling_from_probs", "leave it out: the operation sample makes the draw"},
    {"infill top_h top_a top_p_decay tfs tfs_z", "llmkit lacks that sampler; docs/protocol.md shows how to write one"},
    // What a call does, and no chain.
    {"logprobs log_probs prompt_logprobs logprob_token_ids token_ids_logprob", "call score_tokens"},
    {"chain_speculative_sampling", "call verify_by_rejection"},
    {"top_k_page_table_transform", "call select on windows, with pages and top_k(k)"},
    {"moe_align_block_size expert_map ignore_invalid_experts", "call group_by_expert"},
    {"llama_sampler_accept", "call advance"},
    {"seed sampling_seed batch_invariant", "give the call an rng with the seed, or with per_row seeds"},
    {"offset", "give the call an rng with that step"},
    {"indices", "leave it out: each row of logits gives one token"},
    {"tie_break", "leave it out: of equal scores the lower ids always stay"},
    {"stop_token_ids", "set end_tokens in the stop_rules of the decode state"},
    {"max_tokens max_new_tokens", "set max_new_tokens in the stop_rules of the decode state"},
    {"stop include_stop_str_in_output", "use a stop_matcher, whose include_stop lets the stop out"},
};

/// The row that has `typed`, or null.
inline const foreign_name* find_foreign(std::string_view typed) {
  for (const foreign_name& row : foreign_names) {
    for (std::string_view rest = row.names; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(' '));
      if (typing_distance(typed, name) == 0) return &row;
      rest.remove_prefix(name.size() < rest.size() ? name.size() + 1 : name.size());
    }
  }
  return nullptr;
}

}  // namespace llmkit::detail::text
