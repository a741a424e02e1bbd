// Finds the keys of a generation config, and knows which of those that nobody asked for matter.
#pragma once

#include <algorithm>
#include <array>
#include <llmkit/io/json.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit::detail {

/// Whether it leaves the distribution of the tokens as it is, whatever its value.
inline bool is_harmless_key(std::string_view name) {
  static constexpr auto harmless = std::to_array<std::string_view>(
      {// about the file
       "_commit_hash", "_from_model_config", "_original_object_hash", "transformers_version",
       // how the model is run
       "cache_config", "cache_implementation", "compile_config", "continuous_batching_config", "disable_compile",
       "low_memory", "max_cache_len", "prefill_chunk_size", "use_cache",
       // what is returned beside the tokens
       "output_attentions", "output_hidden_states", "output_logits", "output_scores", "renormalize_logits",
       "return_dict_in_generate", "return_legacy_cache",
       // drafts, which are verified exactly
       "assistant_confidence_threshold", "assistant_early_exit", "assistant_lookbehind", "max_matching_ngram_size",
       "num_assistant_tokens", "num_assistant_tokens_schedule", "prompt_lookup_num_tokens", "speculation_type",
       "target_lookbehind", "use_mtp"});
  return std::ranges::find(harmless, name) != harmless.end();
}

/// A key of Transformers that no stage carries out.
struct foreign_key {
  nlohmann::json neutral = nullptr;  ///< The value at which it does nothing.
  bool needs_beams = false;
};

inline const std::map<std::string, foreign_key>& foreign_keys() {
  static const std::map<std::string, foreign_key> keys{
      {"assistant_ensemble_weight", {}},
      {"constraints", {}},
      {"diversity_penalty", {.neutral = 0, .needs_beams = true}},
      {"dola_layers", {}},
      {"early_stopping", {.neutral = false, .needs_beams = true}},
      {"encoder_no_repeat_ngram_size", {.neutral = 0}},
      {"encoder_repetition_penalty", {.neutral = 1}},
      {"exponential_decay_length_penalty", {}},
      {"force_bos_token_to_be_generated", {.neutral = false}},
      {"force_words_ids", {}},
      {"forced_bos_token_id", {}},
      {"forced_decoder_ids", {}},
      {"forced_eos_token_id", {}},
      {"guidance_scale", {.neutral = 1}},
      {"is_assistant", {.neutral = false}},
      {"length_penalty", {.neutral = 1, .needs_beams = true}},
      {"max_time", {}},
      {"num_beam_groups", {.neutral = 1, .needs_beams = true}},
      {"num_beams", {.neutral = 1}},
      {"num_return_sequences", {.neutral = 1}},
      {"penalty_alpha", {.neutral = 0}},
      {"remove_invalid_values", {.neutral = false}},  // it turns NaN into 0, where we remove it
      {"token_healing", {.neutral = false}},
      {"top_h", {}},
      {"watermarking_config", {}},
  };
  return keys;
}

/// Remembers what was taken, so that a key cannot be left both unread and unreported.
class generation_keys {
 public:
  /// A model's config may have the keys in its decoder's part, and all its other keys describe the network.
  generation_keys(const json_value& root, bool is_model_config)
      : root_(root), decoder_(is_model_config ? decoder_of(root) : root), is_model_config_(is_model_config) {}

  [[nodiscard]] json_value take(const std::string& name) {
    taken_.insert(name);
    return find(name);
  }

  [[nodiscard]] std::vector<std::string> unhonoured() const {
    std::set<std::string> keys;
    const bool has_beams = differs("num_beams", 1);
    for (const auto& [name, its] : foreign_keys()) {
      if (differs(name, its.neutral) && (has_beams || !its.needs_beams)) keys.insert(name);
    }
    if (!is_model_config_) {
      for (const std::string& name : root_.keys()) {
        if (!taken_.contains(name) && !foreign_keys().contains(name) && !is_harmless_key(name)) keys.insert(name);
      }
    }
    return {keys.begin(), keys.end()};
  }

 private:
  static json_value decoder_of(const json_value& root) {
    for (const char* part : {"decoder", "generator", "text_config"}) {
      if (root[part].is_object()) return root[part];
    }
    return root;
  }

  [[nodiscard]] json_value find(const std::string& name) const {
    return root_[name].given() ? root_[name] : decoder_[name];
  }

  [[nodiscard]] bool differs(const std::string& name, const nlohmann::json& neutral) const {
    const json_value value = find(name);
    return value.given() && !value.equals(neutral);
  }

  json_value root_;
  json_value decoder_;
  bool is_model_config_;
  std::set<std::string> taken_;
};

}  // namespace llmkit::detail
