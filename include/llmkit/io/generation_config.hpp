// What a model asks of its decode loop.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace llmkit {

struct biased_sequence {
  std::vector<std::int32_t> tokens = {};
  float bias = 0;  ///< Added to the last token, where the history ends with the others.

  bool operator==(const biased_sequence&) const = default;
};

/// The settings of a generation_config.json, with Transformers' names and defaults. They are plain values on the host:
/// change any, and then make a `model_sampler`.
struct generation_config {
  static constexpr int no_limit = INT32_MAX;

  // The stages, in their order.
  std::vector<biased_sequence> sequence_bias = {};  ///< Of equal sequences, the last counts.
  float repetition_penalty = 1;
  int no_repeat_ngram_size = 0;
  std::vector<std::vector<std::int32_t>> bad_words_ids = {};  ///< One that is an end token alone is not banned.
  int min_length = 0;                                         ///< With the prompt.
  int min_new_tokens = 0;
  std::vector<std::int32_t> suppress_tokens = {};
  std::vector<std::int32_t> begin_suppress_tokens = {};
  bool do_sample = false;  ///< Without it the best token is taken, and the seven stages below are left out.
  float temperature = 1;
  int top_k = 50;
  float top_p = 1;
  float min_p = 0;
  float typical_p = 1;
  float epsilon_cutoff = 0;
  float eta_cutoff = 0;

  // When a sequence ends. A file sets one of the two limits, and leaves the other at `no_limit`.
  std::vector<std::int32_t> end_tokens = {};  ///< The file's `eos_token_id`.
  std::vector<std::string> stop_strings = {};
  int max_length = no_limit;  ///< With the prompt.
  int max_new_tokens = 20;

  // For whoever makes the prompts.
  std::optional<std::int32_t> bos_token_id = {};
  std::optional<std::int32_t> pad_token_id = {};
  std::optional<std::int32_t> decoder_start_token_id = {};

  /// The file's other keys that change the output, such as `num_beams`, or that may, being unknown. They are sorted.
  std::vector<std::string> unhonoured_keys = {};

  bool operator==(const generation_config&) const = default;
};

}  // namespace llmkit
