#include <doctest/doctest.h>

#include <array>
#include <llmkit/io/model_sampler.hpp>
#include <llmkit/io/read_generation_config.hpp>
#include <llmkit/text.hpp>
#include <string>
#include <utility>
#include <vector>

#include "io/sampler_checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

std::string chain_of(const lk::generation_config& config) {
  static constexpr std::array<int, 4> tokens{};
  const lk::history past{.tokens = tokens, .prompt_length = 2};
  lk::bindings names;
  names.bind("past", past).bind("all", lk::history{.tokens = tokens, .prompt_length = 0});
  lk::cpu on;
  const lk::model_sampler sampler(on, config, past);
  return lk::to_string(sampler.chain(), names);
}

TEST_CASE("the stages come in Transformers' order") {
  lk::generation_config config{.sequence_bias = {{{1}, 2}},
                               .repetition_penalty = 1.5f,
                               .no_repeat_ngram_size = 3,
                               .bad_words_ids = {{2}},
                               .min_length = 7,
                               .min_new_tokens = 5,
                               .suppress_tokens = {3},
                               .begin_suppress_tokens = {4},
                               .do_sample = true,
                               .temperature = 0.7f,
                               .top_p = 0.9f,
                               .min_p = 0.1f,
                               .typical_p = 0.8f,
                               .epsilon_cutoff = 0.01f,
                               .eta_cutoff = 0.02f,
                               .end_tokens = {5}};
  const std::string always =
      "sequence_bias($tokens, $ends, $biases, $past) | repetition_penalty(1.5, $past) | no_repeat_ngram(3, $past) | "
      "sequence_bias($tokens_2, $ends_2, $biases_2, $past) | min_tokens(7, $ids, $all) | min_tokens(5, $ids, $past) | "
      "ban($ids_2) | min_tokens(1, $ids_3, $past) | ";
  CHECK(chain_of(config) == always +
                                "temperature(0.7) | top_k(50) | top_p(0.9) | min_p(0.1) | typical(0.8) | "
                                "epsilon_cutoff(0.01) | eta_cutoff(0.02)");
  config.do_sample = false;
  CHECK(chain_of(config) == always + "temperature(0)");
}

TEST_CASE("stages that are off are left out") {
  CHECK(chain_of({.do_sample = true}) == "top_k(50)");
  CHECK(chain_of({.do_sample = true, .top_k = -1, .top_p = 2, .epsilon_cutoff = 1, .eta_cutoff = 1}).empty());
  CHECK(chain_of({.min_length = 3, .min_new_tokens = 3}) == "temperature(0)");
  CHECK(chain_of({.bad_words_ids = {{2}}, .end_tokens = {2}}) == "temperature(0)");
}

TEST_CASE("what counts from the end of the prompt needs the prompt's length") {
  lk::cpu on;
  const std::vector<int> tokens{1, 2};
  CHECK_THROWS_WITH_AS(lk::model_sampler(on, {.min_new_tokens = 3, .end_tokens = {2}}, {tokens}),
                       doctest::Contains("min_new_tokens needs the prompt_length"), lk::usage_error);
  CHECK_THROWS_WITH_AS(lk::model_sampler(on, {.begin_suppress_tokens = {1}}, {tokens}),
                       doctest::Contains("begin_suppress_tokens needs the prompt_length"), lk::usage_error);
  CHECK_NOTHROW(lk::model_sampler(on, {.min_length = 3, .end_tokens = {2}}, {tokens}));
}

TEST_CASE("a key that Transformers would carry out is refused until the caller takes it off the list") {
  lk::cpu on;
  lk::generation_config config =
      lk::parse_generation_config(R"({"do_sample": true, "top_h": 0.4, "num_beams": 4, "chat_format": "chatml"})");
  CHECK_REFUSED("sets num_beams, top_h, which", lk::model_sampler(on, config));
  std::erase(config.unhonoured_keys, "num_beams");
  CHECK_REFUSED("sets top_h, which", lk::model_sampler(on, config));
  std::erase(config.unhonoured_keys, "top_h");
  CHECK(config.unhonoured_keys == std::vector<std::string>{"chat_format"});
  CHECK(chain_of(config) == "top_k(50)");
}

TEST_CASE("only stages that read the history need one") {
  lk::cpu on;
  const lk::model_sampler plain(on, {.suppress_tokens = {1}, .do_sample = true, .end_tokens = {2}});
  CHECK_NOTHROW(lk::validate(on, plain.chain(), 1));
  const lk::model_sampler penalising(on, {.repetition_penalty = 2});
  CHECK_REFUSED("history has no tokens", lk::validate(on, penalising.chain(), 1));
  CHECK(penalising.end_tokens().empty());
}

TEST_CASE("a model's sampler owns its lists on the CPU") {
  lk::cpu on;
  check_lists_of_sampler(*make_cpu_backend(),
                         [&](const auto&... arguments) { return lk::model_sampler(on, arguments...); });
}

template <class Sampler>
concept lends_its_chain = requires { std::declval<Sampler>().chain(); };
static_assert(lends_its_chain<const lk::model_sampler&> && !lends_its_chain<lk::model_sampler>);

}  // namespace
}  // namespace llmkit_test
