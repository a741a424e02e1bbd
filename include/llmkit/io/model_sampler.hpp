// A generation config as a chain, with its lists in the memory of a `cpu` or a `gpu`.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/history.hpp>
#include <llmkit/io/generation_config.hpp>
#include <llmkit/io/generation_keys.hpp>
#include <llmkit/io/kept_lists.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace llmkit {

/// Owns the lists that its chain points at. They keep their addresses when it is moved, and copies share them.
class model_sampler {
 public:
  /// Stages that are off are left out, so a config without penalties, sequences or counts of tokens needs no `past`.
  /// On a `gpu` it allocates and waits for the stream: make it before a capture, and keep it as long as the graph.
  ///
  /// It throws `usage_error` while `config.unhonoured_keys` names a key that Transformers would carry out.
  template <class On>
  model_sampler(On& on, const generation_config& config, const history& past = {})
      : end_tokens_(lists_.keep(on, config.end_tokens)) {
    require_honoured(config);
    if (config.min_new_tokens > 0 && !end_tokens_.empty()) {
      checker::require_prompt_length("the model's min_new_tokens", past.prompt_length);
    }
    if (!config.begin_suppress_tokens.empty()) {
      checker::require_prompt_length("the model's begin_suppress_tokens", past.prompt_length);
    }
    add_sequences(on, biases_of(config), past);
    if (config.repetition_penalty != 1) chain_ |= repetition_penalty(config.repetition_penalty, past);
    if (config.no_repeat_ngram_size > 0) chain_ |= no_repeat_ngram(config.no_repeat_ngram_size, past);
    add_sequences(on, bans_of(config), past);
    hold_back(end_tokens_, config.min_length, {.tokens = past.tokens, .length = past.length, .prompt_length = 0});
    hold_back(end_tokens_, config.min_new_tokens, past);
    if (!config.suppress_tokens.empty()) chain_ |= ban(lists_.keep(on, config.suppress_tokens));
    hold_back(lists_.keep(on, config.begin_suppress_tokens), 1, past);
    chain_ |= config.do_sample ? sampling_stages_of(config) : temperature(0);
  }

  [[nodiscard]] const dynamic_chain& chain() const& { return chain_; }

  /// In the memory of `on`.
  [[nodiscard]] std::span<const std::int32_t> end_tokens() const& { return end_tokens_; }

  // A temporary would take the lists with it.
  void chain() const&& = delete;
  void end_tokens() const&& = delete;

 private:
  using bias_table = std::map<std::vector<std::int32_t>, float>;

  /// Keys that Transformers does not know pass, since it ignores them too.
  static void require_honoured(const generation_config& config) {
    std::string names;
    for (const std::string& key : config.unhonoured_keys) {
      if (detail::foreign_keys().contains(key)) names.append(names.empty() ? "" : ", ").append(key);
    }
    if (names.empty()) return;
    detail::refuse("the model's config sets ", names,
                   ", which its sampler does not carry out; to go on without a key, or to see to it yourself, "
                   "remove it from config.unhonoured_keys");
  }

  static bias_table biases_of(const generation_config& config) {
    bias_table biases;
    for (const auto& [tokens, amount] : config.sequence_bias) biases[tokens] = amount;
    return biases;
  }

  static bias_table bans_of(const generation_config& config) {
    bias_table bans;
    for (const auto& word : config.bad_words_ids) bans[word] = -INFINITY;
    for (const std::int32_t token : config.end_tokens) bans.erase(std::vector{token});
    return bans;
  }

  static dynamic_chain sampling_stages_of(const generation_config& config) {
    const auto is_cutoff = [](float epsilon) { return epsilon > 0 && epsilon < 1; };
    dynamic_chain stages;
    if (config.temperature != 1) stages |= temperature(config.temperature);
    if (config.top_k > 0) stages |= top_k(config.top_k);
    if (config.top_p < 1) stages |= top_p(config.top_p);
    if (config.min_p > 0) stages |= min_p(config.min_p);
    if (config.typical_p < 1) stages |= typical(config.typical_p);
    if (is_cutoff(config.epsilon_cutoff)) stages |= epsilon_cutoff(config.epsilon_cutoff);
    if (is_cutoff(config.eta_cutoff)) stages |= eta_cutoff(config.eta_cutoff);
    return stages;
  }

  template <class On>
  void add_sequences(On& on, const bias_table& table, const history& past) {
    if (table.empty()) return;
    std::vector<std::int32_t> tokens;
    std::vector<std::int32_t> ends;
    std::vector<float> biases;
    for (const auto& [sequence, amount] : table) {
      tokens.insert(tokens.end(), sequence.begin(), sequence.end());
      ends.push_back(static_cast<std::int32_t>(tokens.size()));
      biases.push_back(amount);
    }
    chain_ |= sequence_bias({lists_.keep(on, tokens), lists_.keep(on, ends)}, lists_.keep(on, biases), past);
  }

  void hold_back(std::span<const std::int32_t> ids, int count, const history& past) {
    if (!ids.empty() && count > 0) chain_ |= min_tokens(count, ids, past);
  }

  detail::kept_lists lists_;
  std::span<const std::int32_t> end_tokens_;
  dynamic_chain chain_;
};

}  // namespace llmkit
