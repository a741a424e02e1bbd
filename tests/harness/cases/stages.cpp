// From the JSON of a case's stages to a chain.
#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "cases/model_files.hpp"
#include "cases/translate.hpp"

namespace llmkit_test::cases {
namespace {

/// A list for each row, padded to the longest.
template <class T>
auto padded_rows(const json& lists, T padding, arena& memory) {
  std::size_t width = 0;
  for (const json& list : lists) width = std::max(width, list.size());
  std::vector<T> table;
  for (const json& list : lists) {
    for (const json& value : list) table.push_back(number_from<T>(value));
    table.insert(table.end(), width - list.size(), padding);
  }
  return lk::rows(memory.copy_of(table), std::ssize(lists), static_cast<std::int64_t>(width));
}

/// The same, but a row whose list is null gets none.
template <class T>
auto table_from(const json& lists, T padding, arena& memory) {
  std::vector<int> slots;
  for (const json& list : lists) slots.push_back(list.is_null() ? -1 : static_cast<int>(slots.size()));
  return lk::per_row(padded_rows(lists, padding, memory), memory.copy_of(slots));
}

std::size_t rows_of(const json& question) {
  return question.at(question.contains("scores") ? "scores" : "logits").size();
}

/// Reads the arguments of one stage.
struct fields {
  const json& stage;
  arena& memory;
  std::size_t rows;

  lk::param<float> real(const char* key) const { return param_from<float>(stage.at(key), memory); }
  lk::param<int> whole(const char* key) const { return param_from<int>(stage.at(key), memory); }
  lk::param<float> real_or(const char* key, lk::param<float> absent) const {
    return stage.contains(key) ? real(key) : absent;
  }
  lk::param<int> whole_or(const char* key, lk::param<int> absent) const {
    return stage.contains(key) ? whole(key) : absent;
  }
  bool flag(const char* key) const { return stage.value(key, false); }

  lk::param<int> min_keep() const { return whole_or("min_keep", 1); }
  lk::penalty_options window() const { return {whole_or("sustain", -1), whole_or("decay", 0), flag("skip_prompt")}; }

  /// Padding would turn an empty list, which is off, into one that allows nothing.
  lk::id_list ids() const {
    json lists = stage.at("ids");
    for (json& list : lists) {
      if (list.empty()) list = nullptr;
    }
    return table_from<std::int64_t>(lists, -1, memory);
  }

  template <class T>
  lk::list<T> for_all_rows(const char* key) const {
    return memory.copy_of(numbers_from<T>(stage.value(key, json::array())));
  }

  lk::token_sequences sequences() const {
    std::vector<std::int64_t> tokens;
    std::vector<std::size_t> ends;
    for (const json& sequence : stage.at("sequences")) {
      tokens.insert(tokens.end(), sequence.begin(), sequence.end());
      ends.push_back(tokens.size());
    }
    return {memory.copy_of(tokens), memory.copy_of(ends)};
  }

  template <class State>
  lk::row_state<State> fresh() const {
    return memory.filled(rows, State{});
  }
};

lk::dynamic_chain stage_from(const fields& its, const lk::history& past) {
  const std::string name = its.stage.at("stage");
  if (name == "temperature") return lk::temperature(its.real("t"));
  if (name == "dynamic_temperature")
    return lk::dynamic_temperature(its.real("t"), its.real("delta"), its.real_or("exponent", 1));
  if (name == "softcap") return lk::softcap(its.real("cap"));
  if (name == "top_k") return lk::top_k(its.whole("k"));
  if (name == "top_p") return lk::top_p(its.real("p"), {its.min_keep(), its.flag("drop_crossing")});
  if (name == "min_p") return lk::min_p(its.real("p"), {its.min_keep()});
  if (name == "above") return lk::above(its.real("threshold"));
  if (name == "typical") return lk::typical(its.real("p"), {its.min_keep()});
  if (name == "epsilon_cutoff") return lk::epsilon_cutoff(its.real("epsilon"), {its.min_keep()});
  if (name == "eta_cutoff") return lk::eta_cutoff(its.real("epsilon"), {its.min_keep()});
  if (name == "top_n_sigma") return lk::top_n_sigma(its.real("n"));
  if (name == "xtc")
    return lk::xtc(its.real("threshold"), its.real("probability"), {its.for_all_rows<std::int64_t>("protected")});

  if (name == "logit_bias") return lk::logit_bias(its.ids(), table_from<float>(its.stage.at("values"), 0, its.memory));
  if (name == "ban") return lk::ban(its.ids());
  if (name == "allow") return lk::allow(its.ids());
  if (name == "bitmask") return lk::bitmask(table_from<std::int32_t>(its.stage.at("words"), 0, its.memory));

  if (name == "repetition_penalty") return lk::repetition_penalty(its.real("penalty"), past, its.window());
  if (name == "presence_penalty") return lk::presence_penalty(its.real("penalty"), past, its.window());
  if (name == "frequency_penalty") return lk::frequency_penalty(its.real("penalty"), past, its.window());
  if (name == "no_repeat_ngram") return lk::no_repeat_ngram(its.whole("n"), past);
  if (name == "sequence_bias") return lk::sequence_bias(its.sequences(), its.for_all_rows<float>("biases"), past);
  if (name == "min_tokens") return lk::min_tokens(its.whole("count"), its.ids(), past);
  if (name == "thinking_budget") {
    const auto marker = [&](const char* key) { return its.for_all_rows<std::int64_t>(key); };
    return lk::thinking_budget(its.whole("budget"), {marker("open"), marker("close"), marker("message")}, past);
  }
  if (name == "dry") {
    return lk::dry(its.real("multiplier"), past,
                   {.base = its.real("base"),
                    .allowed_length = its.whole("allowed_length"),
                    .last_n = its.whole_or("last_n", -1),
                    .breakers = its.for_all_rows<std::int64_t>("breakers"),
                    .breaker_ends = its.stage.contains("breaker_ends") ? its.for_all_rows<std::int64_t>("breaker_ends")
                                                                       : lk::id_list()});
  }

  if (name == "mirostat") return lk::mirostat(its.real("tau"), its.real("eta"), its.fresh<lk::mirostat_state>());
  if (name == "adaptive_p")
    return lk::adaptive_p(its.real("target"), its.real("decay"), its.fresh<lk::adaptive_p_state>());
  throw std::invalid_argument("unknown stage: " + name);
}

}  // namespace

lk::history history_from(const json& question, arena& memory) {
  const json lists = question.value("history", json(std::vector<std::vector<int>>(rows_of(question))));
  std::vector<int> lengths;
  for (const json& list : lists) lengths.push_back(static_cast<int>(list.size()));
  return {.tokens = lk::per_row(padded_rows<std::int64_t>(lists, 0, memory)),
          .length = lk::per_row(memory.copy_of(lengths)),
          .prompt_length = param_from<int>(question.value("prompt_length", json(0)), memory)};
}

lk::dynamic_chain chain_from(const json& question, arena& memory) {
  const lk::history past = history_from(question, memory);
  lk::dynamic_chain chain;
  for (const json& stage : question.at("stages")) chain |= stage_from({stage, memory, rows_of(question)}, past);
  return chain;
}

}  // namespace llmkit_test::cases
