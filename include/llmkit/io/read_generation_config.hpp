// Reads a generation_config.json as Transformers means it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/generation_config.hpp>
#include <llmkit/io/generation_keys.hpp>
#include <llmkit/io/json.hpp>
#include <llmkit/io/read_file.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit {
namespace detail {

/// Files write this for "no token".
inline constexpr std::int32_t no_token_id = -1;

template <class Read>
auto none_one_or_list(const json_value& value, Read read) -> decltype(value.as_list(read)) {
  if (!value.given()) return {};
  if (value.is_list()) return value.as_list(read);
  return {read(value)};
}

inline std::vector<std::int32_t> token_set_from(const json_value& value) {
  auto ids = none_one_or_list(value, [](const json_value& id) { return id.as_whole(no_token_id); });
  std::erase(ids, no_token_id);
  return ids;
}

/// Any negative id stands for none: some files pad with the label -100.
inline std::optional<std::int32_t> token_from(const json_value& value) {
  const std::int32_t id = value.whole_or(no_token_id);
  return id >= 0 ? std::optional(id) : std::nullopt;
}

inline std::vector<std::int32_t> token_sequence_from(const json_value& value) {
  if (!value.is_list() || value.size() == 0) value.expected("a list of one or more token ids");
  return value.as_list([](const json_value& id) { return id.as_whole<std::int32_t>(0); });
}

inline biased_sequence biased_sequence_from(const json_value& pair) {
  if (!pair.is_list() || pair.size() != 2) pair.expected("a pair of token ids and a bias, such as [[7, 8], -1.5]");
  return {.tokens = token_sequence_from(pair.item(0)),
          .bias = pair.item(1).as_float("a number", [](float bias) { return !std::isnan(bias); })};
}

inline int length_limit_from(const json_value& value) {
  return value.as_real() >= generation_config::no_limit ? generation_config::no_limit : value.as_whole(1);
}

inline void read_penalties_and_bans(generation_keys& keys, generation_config& config) {
  if (const json_value pairs = keys.take("sequence_bias"); pairs.given()) {
    config.sequence_bias = pairs.as_list(biased_sequence_from);
  }
  if (const json_value penalty = keys.take("repetition_penalty"); penalty.given()) {
    config.repetition_penalty =
        penalty.as_float("a finite number above 0", [](float x) { return x > 0 && x < INFINITY; });
  }
  config.no_repeat_ngram_size = keys.take("no_repeat_ngram_size").whole_or(0);
  if (const json_value words = keys.take("bad_words_ids"); words.given()) {
    config.bad_words_ids = words.as_list(token_sequence_from);
  }
  config.suppress_tokens = token_set_from(keys.take("suppress_tokens"));
  config.begin_suppress_tokens = token_set_from(keys.take("begin_suppress_tokens"));
}

inline void read_sampling(generation_keys& keys, generation_config& config) {
  config.do_sample = keys.take("do_sample").flag_or(false);
  config.top_k = keys.take("top_k").whole_or(config.top_k);

  // Greedy models leave all kinds of numbers in the keys that they do not use.
  const auto read = [&](const char* name, float& setting, const char* expected, auto valid) {
    const json_value value = keys.take(name);
    if (value.given()) setting = value.as_float(expected, [&](float x) { return !config.do_sample || valid(x); });
  };
  const auto is_number = [](float x) { return !std::isnan(x); };
  read("temperature", config.temperature, "a number, 0 or more", [](float t) { return t >= 0; });
  read("top_p", config.top_p, "a number, 0 or more", [](float p) { return p >= 0; });
  read("min_p", config.min_p, "a number from 0 to 1", [](float p) { return p >= 0 && p <= 1; });
  read("typical_p", config.typical_p, "a number above 0", [](float p) { return p > 0; });
  read("epsilon_cutoff", config.epsilon_cutoff, "a number", is_number);
  read("eta_cutoff", config.eta_cutoff, "a number", is_number);
}

/// A bound on the new tokens replaces the same bound on the whole length.
inline void read_lengths(generation_keys& keys, generation_config& config) {
  const json_value min_length = keys.take("min_length");
  const json_value min_new_tokens = keys.take("min_new_tokens");
  config.min_length = min_new_tokens.given() ? 0 : min_length.whole_or(0);
  config.min_new_tokens = min_new_tokens.whole_or(0);

  const json_value max_length = keys.take("max_length");
  if (const json_value max_new_tokens = keys.take("max_new_tokens"); max_new_tokens.given()) {
    config.max_new_tokens = length_limit_from(max_new_tokens);
  } else if (max_length.given()) {
    config.max_length = length_limit_from(max_length);
    config.max_new_tokens = generation_config::no_limit;
  }
}

inline generation_config generation_config_from(const json_value& root) {
  generation_keys keys(root, std::filesystem::path(root.file()).filename() == "config.json");
  generation_config config;
  read_penalties_and_bans(keys, config);
  read_sampling(keys, config);
  read_lengths(keys, config);
  config.end_tokens = token_set_from(keys.take("eos_token_id"));
  config.stop_strings = none_one_or_list(keys.take("stop_strings"), [](const json_value& s) { return s.as_string(); });
  config.bos_token_id = token_from(keys.take("bos_token_id"));
  config.pad_token_id = token_from(keys.take("pad_token_id"));
  const json_value start = keys.take("decoder_start_token_id");
  config.unhonoured_keys = keys.unhonoured();
  if (start.is_list()) {  // an id for each row of one particular batch
    config.unhonoured_keys.emplace_back("decoder_start_token_id");
    std::ranges::sort(config.unhonoured_keys);
  } else {
    config.decoder_start_token_id = token_from(start);
  }
  return config;
}

}  // namespace detail

/// Reads a file, or a folder's generation_config.json, or else its config.json. Of a file named config.json only the
/// keys on generation count. Throws `file_error`.
inline generation_config read_generation_config(const std::filesystem::path& path) {
  if (!detail::is_folder(path)) return detail::generation_config_from(detail::read_json(path));
  for (const char* name : {"generation_config.json", "config.json"}) {
    if (detail::has_entry(path / name)) return detail::generation_config_from(detail::read_json(path / name));
  }
  detail::refuse_file(path.string(), "the folder has no generation_config.json and no config.json");
}

/// Reads the sampling settings from the text of a file that is called `name`.
inline generation_config parse_generation_config(std::string_view text,
                                                 std::string_view name = "generation_config.json") {
  return detail::generation_config_from(detail::parse_json(text, name));
}

}  // namespace llmkit
