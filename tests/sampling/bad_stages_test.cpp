// Arguments of the stages beyond the core that the host can see to be wrong.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "support/valid_call.hpp"

namespace llmkit_test {

TEST_CASE_FIXTURE(valid_call, "each stage refuses the numbers that it cannot use") {
  const lk::history past{ints};
  const auto mirostat_states = memory.filled(count, lk::mirostat_state{});
  const auto adaptive_states = memory.filled(count, lk::adaptive_p_state{});
  check_chain_refused("above: threshold is nan", lk::above(NAN));
  check_chain_refused("typical: p is -0.5", lk::typical(-0.5f));
  check_chain_refused("epsilon_cutoff: epsilon is nan", lk::epsilon_cutoff(NAN));
  check_chain_refused("eta_cutoff: epsilon is nan", lk::eta_cutoff(NAN));
  check_chain_refused("top_n_sigma: n is nan", lk::top_n_sigma(NAN));
  check_chain_refused("xtc: threshold is nan", lk::xtc(NAN, 1));
  check_chain_refused("xtc: probability is nan", lk::xtc(0.1f, NAN));
  check_chain_refused("dynamic_temperature: t is -1", lk::dynamic_temperature(-1, 0.5f));
  check_chain_refused("dynamic_temperature: delta is inf", lk::dynamic_temperature(1, INFINITY));
  check_chain_refused("dynamic_temperature: exponent is -2", lk::dynamic_temperature(1, 0.5f, -2));
  check_chain_refused("repetition_penalty is 0", lk::repetition_penalty(0, past));
  check_chain_refused("repetition_penalty is inf", lk::repetition_penalty(INFINITY, past));
  check_chain_refused("presence_penalty is nan", lk::presence_penalty(NAN, past));
  check_chain_refused("frequency_penalty is nan", lk::frequency_penalty(NAN, past));
  check_chain_refused("dry: multiplier is nan", lk::dry(NAN, past));
  check_chain_refused("dry: base is nan", lk::dry(1, past, {.base = NAN}));
  check_chain_refused("mirostat: tau is inf", lk::mirostat(INFINITY, 0.1f, mirostat_states));
  check_chain_refused("mirostat: eta is nan", lk::mirostat(5, NAN, mirostat_states));
  check_chain_refused("adaptive_p: target is nan", lk::adaptive_p(NAN, 0.9f, adaptive_states));
  check_chain_refused("adaptive_p: decay is 1", lk::adaptive_p(0.5f, 1, adaptive_states));
  check_chain_refused("adaptive_p: decay is -0.5", lk::adaptive_p(0.5f, -0.5f, adaptive_states));
}

TEST_CASE_FIXTURE(valid_call, "each stage's whole numbers must cover the rows") {
  const lk::history past{ints};
  const auto two = lk::per_row(ints.first(2));
  check_chain_refused("typical: min_keep has size 2", lk::typical(0.5f, {two}));
  check_chain_refused("epsilon_cutoff: min_keep has size 2", lk::epsilon_cutoff(0.5f, {two}));
  check_chain_refused("eta_cutoff: min_keep has size 2", lk::eta_cutoff(0.5f, {two}));
  check_chain_refused("presence_penalty: sustain has size 2", lk::presence_penalty(1, past, {.sustain = two}));
  check_chain_refused("frequency_penalty: decay has size 2", lk::frequency_penalty(1, past, {.decay = two}));
  check_chain_refused("dry: allowed_length has size 2", lk::dry(1, past, {.allowed_length = two}));
  check_chain_refused("dry: last_n has size 2", lk::dry(1, past, {.last_n = two}));
  check_chain_refused("no_repeat_ngram: n has size 2", lk::no_repeat_ngram(two, past));
  check_chain_refused("min_tokens: count has size 2", lk::min_tokens(two, ints, past));
}

TEST_CASE_FIXTURE(valid_call, "lists must exist, cover the rows, and match their partners") {
  const lk::history past{ints};
  const auto two_rows = lk::rows(ints, 2, 1);
  const auto one_value = logits.first(1);
  check_chain_refused("ban: ids has size 2", lk::ban(two_rows));
  check_chain_refused("ban: ids is null", lk::ban(std::span(null<int>, 4)));
  check_chain_refused("ban: ids has 4194305 entries a row", lk::ban(lk::rows(ints.data(), count, lk::max_list + 1)));
  check_chain_refused("allow: ids's slot array has size 2", lk::allow(lk::per_row(two_rows, ints.first(2))));
  check_chain_refused("bitmask: words has size 2", lk::bitmask(two_rows));
  check_chain_refused("min_tokens: ids has size 2", lk::min_tokens(1, two_rows, past));
  check_chain_refused("xtc: protected_ids has size 2", lk::xtc(0.1f, 1, {two_rows}));
  check_chain_refused("dry: breakers has size 2", lk::dry(1, past, {.breakers = two_rows}));
  check_chain_refused("logit_bias: ids has size 2", lk::logit_bias(two_rows, one_value));
  check_chain_refused("logit_bias: values has size 2", lk::logit_bias(ints.first(1), lk::rows(logits, 2, 1)));
  check_chain_refused("logit_bias: ids has 3 entries a row, but values has 1", lk::logit_bias(ints, one_value));
  check_chain_refused("sequence_bias: tokens has size 2",
                      lk::sequence_bias({two_rows, ints.first(1)}, one_value, past));
  check_chain_refused("sequence_bias: ends has size 2", lk::sequence_bias({ints, two_rows}, one_value, past));
  check_chain_refused("sequence_bias: ends has 3 entries a row, but biases has 1",
                      lk::sequence_bias({ints, ints}, one_value, past));
}

TEST_CASE_FIXTURE(valid_call, "a history must exist, cover the rows, and hold at most max_history tokens a row") {
  const auto check_history_refused = [&](const char* reason, const lk::history& past) {
    for (const dynamic_chain& reader : std::initializer_list<dynamic_chain>{
             lk::repetition_penalty(2, past), lk::presence_penalty(1, past), lk::frequency_penalty(1, past),
             lk::dry(1, past), lk::no_repeat_ngram(2, past), lk::sequence_bias({ints, ints}, logits.first(count), past),
             lk::min_tokens(1, ints, past)}) {
      check_chain_refused(reason, reader);
    }
  };
  check_history_refused("history has no tokens", {});
  check_history_refused("history is null", {lk::rows(null<std::int64_t>, count, 5)});
  check_history_refused("history has size 2", {lk::rows(ints, 2, 1)});
  check_history_refused("history's slot array is null", {lk::per_row(lk::rows(ints, 2, 1), null<int>)});
  check_history_refused("history's length has size 2", {ints, lk::per_row(ints.first(2))});
  check_history_refused("history's prompt_length is null", {ints, 1, lk::per_row(null<int>)});
  check_history_refused("history has 1048577 entries a row; the most is 1048576",
                        {lk::rows(ints.data(), count, lk::max_history + 1), 1});
}

TEST_CASE_FIXTURE(valid_call, "states and rows' chains must exist and cover the rows") {
  check_chain_refused("mirostat: state is null", lk::mirostat(5, 0.1f, {}));
  check_chain_refused("mirostat: state has size 2", lk::mirostat(5, 0.1f, memory.filled(2, lk::mirostat_state{})));
  check_chain_refused("adaptive_p: state's slot array has size 2",
                      lk::adaptive_p(0.5f, 0.9f, lk::per_row(memory.filled(2, lk::adaptive_p_state{}), ints.first(2))));

  const auto two_chains = memory.filled(2, dynamic_chain());
  CHECK_REFUSED("max_touches is -1", lk::row_chains(lk::per_row(two_chains), -1));
  chain = join({}, {}, {lk::per_row(two_chains), 0});
  check_both_refuse("row_chains: chains has size 2");
}

}  // namespace llmkit_test
