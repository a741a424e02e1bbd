// Text that is printed parses back, and the text of a stage means what its function means.
#include <doctest/doctest.h>

#include <cstddef>
#include <llmkit/stages/routers.hpp>
#include <llmkit/text.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "text/chains.hpp"

namespace llmkit_test {
namespace {

using built_in = lk::detail::built_in_stages;

void check_round_trip(const lk::dynamic_chain& chain) {
  lk::bindings names;
  const std::string text = print(chain, names);
  INFO(text);
  const lk::dynamic_chain parsed = parse(text, names);
  CHECK(same(parsed, chain));
  CHECK(print(parsed, names) == text);
}

using examples = std::vector<std::pair<std::string, lk::dynamic_chain>>;

void check_both_ways(const examples& all, lk::bindings& names) {
  for (const auto& example : all) {
    INFO(example.first);
    CHECK(same(parse(example.first, names), example.second));
    CHECK(print(example.second, names) == example.first);
  }
}

TEST_CASE("each stage has the defaults of its function") {
  arrays a;
  const examples all = {
      {"temperature(0.8)", lk::temperature(0.8f)},
      {"top_k(40)", lk::top_k(40)},
      {"top_p(0.95)", lk::top_p(0.95f)},
      {"min_p(0.05)", lk::min_p(0.05f)},
      {"repetition_penalty(1.1, $past)", lk::repetition_penalty(1.1f, a.past)},
      {"presence_penalty(0.2, $past)", lk::presence_penalty(0.2f, a.past)},
      {"frequency_penalty(0.3, $past)", lk::frequency_penalty(0.3f, a.past)},
      {"repetition_penalty(1.1, $seen)", lk::repetition_penalty(1.1f, a.seen)},
      {"presence_penalty(0.2, $seen)", lk::presence_penalty(0.2f, a.seen)},
      {"frequency_penalty(0.3, $seen)", lk::frequency_penalty(0.3f, a.seen)},
      {"bitmask($mask)", lk::bitmask(a.mask)},
      {"logit_bias($ids, $values)", lk::logit_bias(a.ids, a.values)},
      {"ban($ids)", lk::ban(a.ids)},
      {"allow($ends)", lk::allow(a.ends)},
      {"min_tokens(5, $ids, $past)", lk::min_tokens(5, a.ids, a.past)},
      {"sequence_bias($ids, $ends, $values, $past)", lk::sequence_bias({a.ids, a.ends}, a.values, a.past)},
      {"thinking_budget(64, $ids, $ends, $past)", lk::thinking_budget(64, {a.ids, a.ends}, a.past)},
      {"dry(0.8, $past)", lk::dry(0.8f, a.past)},
      {"no_repeat_ngram(3, $past)", lk::no_repeat_ngram(3, a.past)},
      {"top_n_sigma(1.5)", lk::top_n_sigma(1.5f)},
      {"typical(0.9)", lk::typical(0.9f)},
      {"xtc(0.1, 0.5)", lk::xtc(0.1f, 0.5f)},
      {"epsilon_cutoff(0.003)", lk::epsilon_cutoff(0.003f)},
      {"eta_cutoff(0.002)", lk::eta_cutoff(0.002f)},
      {"dynamic_temperature(1, 0.5)", lk::dynamic_temperature(1, 0.5f)},
      {"above(-3)", lk::above(-3)},
      {"mirostat(5, 0.1, $mirostat)", lk::mirostat(5, 0.1f, a.mirostat)},
      {"adaptive_p(0.4, 0.9, $adaptive)", lk::adaptive_p(0.4f, 0.9f, a.adaptive)},
      {"sigmoid()", lk::sigmoid()},
      {"softmax()", lk::softmax()},
      {"sqrt_softplus()", lk::sqrt_softplus()},
      {"normalize()", lk::normalize()},
      {"scale(2.5)", lk::scale(2.5f)},
      {"scale_each($values)", lk::scale_each(a.values)},
      {"clamped_normalize(0.5)", lk::clamped_normalize(0.5f)},
      {"softcap(30)", lk::softcap(30)},
      {"sparse_mixer()", lk::sparse_mixer()},
      {"bias($values)", lk::bias(a.values)},
      {"top_groups(8, 4)", lk::top_groups({.groups = 8, .keep = 4})},
      {"pick($ids)", lk::pick(a.ids)},
      {"choose_by()", lk::choose_by(lk::chain())},
      {"sigmoid() | choose_by(bias($values) | top_groups(8, 4) | top_k(8)) | normalize() | scale(2.5)",
       lk::routers::deepseek_v3(a.values)},
  };
  CHECK_MESSAGE(all.size() == built_in::size, "a new stage needs a line here");
  check_both_ways(all, a.names);
}

TEST_CASE("optional arguments have the names of their options") {
  arrays a;
  const examples all = {
      {"top_p(0.9, min_keep=2, drop_crossing=true)", lk::top_p(0.9f, {.min_keep = 2, .drop_crossing = true})},
      {"top_p(0.9, drop_crossing=true)", lk::top_p(0.9f, {.drop_crossing = true})},
      {"min_p(0.1, min_keep=3)", lk::min_p(0.1f, {.min_keep = 3})},
      {"typical(0.1, min_keep=3)", lk::typical(0.1f, {.min_keep = 3})},
      {"eta_cutoff(0.1, min_keep=3)", lk::eta_cutoff(0.1f, {.min_keep = 3})},
      {"presence_penalty(1, $past, sustain=64, decay=32, skip_prompt=true)",
       lk::presence_penalty(1, a.past, {.sustain = 64, .decay = 32, .skip_prompt = true})},
      {"dry(1, $past, base=2, allowed_length=3, last_n=4, breakers=$ids)",
       lk::dry(1, a.past, {.base = 2, .allowed_length = 3, .last_n = 4, .breakers = a.ids})},
      {"dry(1, $past, breakers=$ids, breaker_ends=$ends)",
       lk::dry(1, a.past, {.breakers = a.ids, .breaker_ends = a.ends})},
      {"thinking_budget(0, $ids, $ids, $past, message=$ends)", lk::thinking_budget(0, {a.ids, a.ids, a.ends}, a.past)},
      {"xtc(0.1, 0.5, protected_ids=$ids)", lk::xtc(0.1f, 0.5f, {.protected_ids = a.ids})},
      {"dynamic_temperature(1, 0.5, exponent=2)", lk::dynamic_temperature(1, 0.5f, 2)},
      {"top_groups(8, 3, best=1, zero_rejected=true)", lk::top_groups({8, 3, 1, true})},
      {"sparse_mixer(jitter=0.5)", lk::sparse_mixer(0.5f)},
      {"normalize(epsilon=0.5)", lk::normalize(0.5f)},
  };
  check_both_ways(all, a.names);
}

/// A member that `arguments` leaves out would be lost in the text, and `same` would not see it.
template <class Stage>
void check_lists_every_member() {
  Stage stage{};
  std::size_t listed = 0;
  [[maybe_unused]] auto count = [&](const char* name, const auto& member, const auto&... /*default*/) {
    CHECK(lk::detail::text::is_name(name));
    listed += sizeof(member);
  };
  if constexpr (!std::is_empty_v<Stage>) stage.arguments(count);
  INFO(std::string(Stage::name));
  CHECK((std::is_empty_v<Stage> || sizeof(Stage) - listed < alignof(Stage)));
}

TEST_CASE("each stage lists all its members") {
  []<class... Stages>(lk::detail::type_set<Stages...>) { (check_lists_every_member<Stages>(), ...); }(built_in{});
}

TEST_CASE("each stage parses back with every form of argument") {
  for (int kind = 0; kind < built_in::size; ++kind) {
    dice luck = dice_for(kind);
    for (int trial = 0; trial < 300; ++trial) check_round_trip(random_stage(luck, kind));
  }
}

TEST_CASE("random chains of every length parse back") {
  for (int trial = 0; trial < 330; ++trial) {
    dice luck = dice_for(trial);
    check_round_trip(random_chain(luck, trial % (lk::max_stages + 1)));
  }
}

TEST_CASE("the comparison of these tests tells chains apart") {
  arrays a;
  CHECK_FALSE(same(lk::ban(a.ids), lk::allow(a.ids)));
  CHECK_FALSE(same(lk::ban(a.ids), lk::ban(a.ends)));
  CHECK_FALSE(same(lk::above(0.0f), lk::above(-0.0f)));
  CHECK_FALSE(same(lk::top_p(0.5f), lk::top_p(0.5f, {.drop_crossing = true})));
  CHECK_FALSE(same(lk::top_k(1), lk::top_k(1) | lk::top_k(1)));
}

}  // namespace
}  // namespace llmkit_test
