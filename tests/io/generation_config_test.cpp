#include <doctest/doctest.h>

#include <cmath>
#include <llmkit/io/read_generation_config.hpp>
#include <string>
#include <utility>
#include <vector>

#include "io/bad_file.hpp"
#include "support/dice.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using config = lk::generation_config;
using names = std::vector<std::string>;

config with(const std::string& members) { return lk::parse_generation_config("{" + members + "}"); }

/// Every key that can be honoured beside the others, each with a value of its own.
const names every_member{R"("sequence_bias": [[[1, 2], -1.5], [[3], -Infinity]])",
                         R"("repetition_penalty": 1.25)",
                         R"("no_repeat_ngram_size": 3)",
                         R"("bad_words_ids": [[4], [5, 6.0]])",
                         R"("min_new_tokens": 2)",
                         R"("suppress_tokens": [7, 8])",
                         R"("begin_suppress_tokens": [9])",
                         R"("do_sample": true)",
                         R"("temperature": 2)",
                         R"("top_k": 40.0)",
                         R"("top_p": 0.9)",
                         R"("min_p": 0.05)",
                         R"("typical_p": 0.8)",
                         R"("epsilon_cutoff": 3e-4)",
                         R"("eta_cutoff": 2E-3)",
                         R"("eos_token_id": [10, 11])",
                         R"("stop_strings": ["\n\n", "NaN", "\u00e9"])",
                         R"("max_new_tokens": 64)",
                         R"("bos_token_id": 12)",
                         R"("pad_token_id": 0)",
                         R"("decoder_start_token_id": 14)"};

std::string joined(const names& members, const std::string& comma = ",") {
  std::string text;
  for (const std::string& member : members) text += (text.empty() ? "" : comma) + member;
  return text;
}

TEST_CASE("every key reaches its member, in any order and layout") {
  const config expected{.sequence_bias = {{{1, 2}, -1.5f}, {{3}, -INFINITY}},
                        .repetition_penalty = 1.25f,
                        .no_repeat_ngram_size = 3,
                        .bad_words_ids = {{4}, {5, 6}},
                        .min_new_tokens = 2,
                        .suppress_tokens = {7, 8},
                        .begin_suppress_tokens = {9},
                        .do_sample = true,
                        .temperature = 2,
                        .top_k = 40,
                        .top_p = 0.9f,
                        .min_p = 0.05f,
                        .typical_p = 0.8f,
                        .epsilon_cutoff = 3e-4f,
                        .eta_cutoff = 2e-3f,
                        .end_tokens = {10, 11},
                        .stop_strings = {"\n\n", "NaN", "\xC3\xA9"},
                        .max_new_tokens = 64,
                        .bos_token_id = 12,
                        .pad_token_id = 0,
                        .decoder_start_token_id = 14};
  for (int number = 0; number < 20; ++number) {
    dice roll = dice_for(number);
    names members = every_member;
    roll.shuffle(members);
    CHECK(with(joined(members, roll.one_of({",", ",\r\n\t", " , "}))) == expected);
  }
}

TEST_CASE("a key that is missing or null has Transformers' default") {
  const config defaults = with("");
  CHECK_FALSE(defaults.do_sample);
  CHECK(defaults.top_k == 50);
  CHECK(defaults.max_new_tokens == 20);
  CHECK(defaults == config{});
  for (const std::string& member : every_member) CHECK(with(member.substr(0, member.find(':')) + ": null") == defaults);
}

TEST_CASE("one end token or stop string needs no list, and -1 is no token") {
  CHECK(with(R"("eos_token_id": 2, "stop_strings": "end")") == config{.end_tokens = {2}, .stop_strings = {"end"}});
  CHECK(with(R"("eos_token_id": -1, "pad_token_id": -1, "suppress_tokens": [-1, 3])") ==
        config{.suppress_tokens = {3}});
}

TEST_CASE("an odd id for prompts does not make the rest unreadable") {
  CHECK(with(R"("pad_token_id": -100, "decoder_start_token_id": [5, 6], "num_beams": 2)") ==
        config{.unhonoured_keys = {"decoder_start_token_id", "num_beams"}});
}

TEST_CASE("a bound on new tokens replaces that on the length") {
  CHECK(with(R"("max_length": 9, "min_length": 4)") ==
        config{.min_length = 4, .max_length = 9, .max_new_tokens = config::no_limit});
  CHECK(with(R"("max_length": 9, "max_new_tokens": 30, "min_length": 4, "min_new_tokens": 0)") ==
        config{.max_new_tokens = 30});
  CHECK(with(R"("max_length": 2147483646)").max_length == config::no_limit - 1);
  for (const std::string huge : {"2147483648", "1000000000000000019884624838656", "Infinity"}) {
    CHECK(with(R"("max_new_tokens": )" + huge) == config{.max_new_tokens = config::no_limit});
  }
}

TEST_CASE("keys that matter and are not honoured are listed") {
  const auto listed = [](const std::string& members) { return with(members).unhonoured_keys; };
  CHECK(listed(R"("num_beams": 4, "forced_eos_token_id": 0, "top_k": 3)") == names{"forced_eos_token_id", "num_beams"});
  CHECK(listed(R"("top_kk": 3, "presence_penalty": 0, "_from_model_config": true)") ==
        names{"presence_penalty", "top_kk"});
  CHECK(listed(R"("length_penalty": 2, "early_stopping": "never", "num_beam_groups": 1, "num_beams": 2)") ==
        names{"early_stopping", "length_penalty", "num_beams"});

  CHECK(listed(R"("num_beams": 1.0, "guidance_scale": 1, "token_healing": false, "top_h": null, "x": null)").empty());
  CHECK(listed(R"("length_penalty": 2, "early_stopping": true)").empty());
  CHECK(listed(R"("use_cache": false, "renormalize_logits": true, "transformers_version": "5.0")").empty());
}

TEST_CASE("a model's config gives its keys on generation, the outer ones first") {
  const std::string text = R"({"hidden_size": 8, "top_k": 3, "eos_token_id": null,
                               "text_config": {"top_k": 4, "eos_token_id": 5, "num_beams": 2}})";
  CHECK(lk::parse_generation_config(text, "config.json") ==
        config{.top_k = 3, .end_tokens = {5}, .unhonoured_keys = {"num_beams"}});
  CHECK(lk::parse_generation_config(text) == config{.top_k = 3, .unhonoured_keys = {"hidden_size", "text_config"}});
}

TEST_CASE("a bad value is refused by its key") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("temperature": "0.7")", R"(temperature is "0.7"; it must be a number)"},
      {R"("temperature": -1)", "temperature is -1; it must be a number, 0 or more"},
      {R"("top_p": NaN)", "top_p is nan; it must be a number"},
      {R"("min_p": 1.5)", "min_p is 1.5; it must be a number from 0 to 1"},
      {R"("typical_p": 0)", "typical_p is 0; it must be a number above 0"},
      {R"("eta_cutoff": NaN)", "eta_cutoff is nan"},
      {R"("top_k": 0.9)", "top_k is 0.9; it must be a whole number"},
      {R"("repetition_penalty": 1e-60)", "repetition_penalty is 1e-60; it must be a finite number above 0"},
      {R"("repetition_penalty": 1e60)", "repetition_penalty is 1e+60; it must be a finite number above 0"},
      {R"("max_new_tokens": 0)", "max_new_tokens is 0; it must be a whole number from 1"},
      {R"("eos_token_id": [1, "</s>"])", R"(eos_token_id[1] is "</s>"; it must be a whole number)"},
      {R"("eos_token_id": 2147483648)", "eos_token_id is 2147483648"},
      {R"("stop_strings": ["a", 1])", "stop_strings[1] is 1; it must be a string"},
      {R"("bad_words_ids": [1, 2])", "bad_words_ids[0] is 1; it must be a list of one or more token ids"},
      {R"("bad_words_ids": [[1], []])", "bad_words_ids[1] is a list of 0"},
      {R"("sequence_bias": [[[1]]])", "sequence_bias[0] is a list of 1; it must be a pair"},
      {R"("sequence_bias": [[[1, -2], 1]])", "sequence_bias[0][0][1] is -2"},
      {R"("sequence_bias": [[[1], NaN]])", "sequence_bias[0][1] is nan; it must be a number"},
      {R"("do_sample": "true")", R"(do_sample is "true"; it must be true or false)"}};
  for (const auto& bad : cases) {
    CHECK_BAD_FILE("generation_config.json: " + bad.second, with(R"("do_sample": true, )" + bad.first));
  }
  CHECK_BAD_FILE("its JSON is a list of 0; it must be an object", lk::parse_generation_config("[]"));
}

TEST_CASE("a greedy model may have any number where it does not sample") {
  CHECK(with(R"("top_p": -1, "typical_p": 0, "top_k": -1)") == config{.top_k = -1, .top_p = -1, .typical_p = 0});
}

TEST_CASE("a value of any other kind is read or refused by its key") {
  for (const std::string& member : every_member) {
    const std::string name = member.substr(1, member.find(':') - 2);
    for (const char* value :
         {"{}", "[]", "[[]]", "[null]", "[[[], {}]]", "\"\"", "true", "-2", "0.5", "NaN", "1e300"}) {
      CAPTURE(value);
      try {
        const bool is_list_of_starts = name == "decoder_start_token_id" && *value == '[';
        CHECK(with('"' + name + "\": " + value).unhonoured_keys == (is_list_of_starts ? names{name} : names{}));
      } catch (const lk::file_error& error) {
        CHECK(std::string(error.what()).starts_with("llmkit: generation_config.json: " + name));
      }
    }
  }
}

}  // namespace
}  // namespace llmkit_test
