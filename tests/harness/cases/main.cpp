// llmkit-cases --on cpu|gpu: reads one JSON case a line, and prints one JSON answer a line or {"error": "..."}.
//
// It lets a program in any language check the library. It only translates; the public API does all computing.
// To spare compiling, some operations get 16-bit inputs as the same values in float; ../README.md says which.
#include <cstdint>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/gpu_backend.hpp"
#include "cases/model_files.hpp"
#include "cases/translate.hpp"

namespace llmkit_test::cases {
namespace {

/// The step, or the list of them, of the draw after this one.
json next_step(json step) {
  for (json& each : step) each = each.get<std::uint64_t>() + 1;  // a number iterates over itself
  return step;
}

/// Case: `logits`, `stages` or `generation_config`; optionally `dtype`, `history`, `prompt_length`, `seed`, `step`,
/// `draws`. Answer: `tokens` and `logprobs` [row][draw]; for the first draw, `scores` [row][id] and `dead` [row].
json answer_sample(backend& on, const json& question) {
  arena memory(on);
  const matrix rows = matrix_from(question.at("logits"));
  const stored_matrix logits(memory, rows, {.type = dtype_from(question.value("dtype", "f32"))});
  const auto model = model_sampler_from(on, question, memory);
  const lk::dynamic_chain chain = model ? model->chain() : chain_from(question, memory);

  const auto seed = param_from<std::uint64_t>(question.value("seed", json(0)), memory);
  json step = question.value("step", json(0));

  const stored_matrix scores(memory, rows);
  on.apply(chain, {logits.view()}, scores.view(),
           lk::rng{.seed = seed, .step = param_from<std::uint64_t>(step, memory)});

  const auto tokens = memory.uninitialised<std::int32_t>(rows.size());
  const auto logprobs = memory.uninitialised<float>(rows.size());
  const auto status = memory.uninitialised<lk::row_status>(rows.size());
  std::vector<std::vector<int>> all_tokens(rows.size());
  matrix all_logprobs(rows.size());
  std::vector<bool> dead;

  for (int draw = 0; draw < question.value("draws", 1); ++draw, step = next_step(step)) {
    on.sample(chain, {logits.view()}, {.seed = seed, .step = param_from<std::uint64_t>(step, memory)},
              {.tokens = tokens, .logprobs = logprobs, .status = status});
    for (std::size_t r = 0; const int token : memory.read(tokens)) all_tokens[r++].push_back(token);
    for (std::size_t r = 0; const float logprob : memory.read(logprobs)) all_logprobs[r++].push_back(logprob);
    if (draw > 0) continue;
    for (const lk::row_status flags : memory.read(status)) dead.push_back(lk::has(flags, lk::row_status::dead));
  }
  return {
      {"tokens", all_tokens}, {"logprobs", to_json(all_logprobs)}, {"scores", to_json(scores.read())}, {"dead", dead}};
}

/// Case: `logits`, `stages`, `targets`, `top`; optionally `dtype`, `history`, `prompt_length`.
/// Answer: `logprobs` and `ranks` [row]; `top_ids` and `top_logprobs` [row][top].
json answer_score_tokens(backend& on, const json& question) {
  arena memory(on);
  const matrix rows = matrix_from(question.at("logits"));
  const stored_matrix logits(memory, rows, {.type = dtype_from(question.value("dtype", "f32"))});
  const std::span<const std::int64_t> targets = memory.copy_of(numbers_from<std::int64_t>(question.at("targets")));

  const std::int64_t count = std::ssize(rows);
  const std::int64_t top = question.at("top").get<std::uint16_t>();
  const auto logprobs = memory.uninitialised<float>(count);
  const auto ranks = memory.uninitialised<std::int32_t>(count);
  const auto top_ids = memory.uninitialised<std::int32_t>(count * top);
  const auto top_logprobs = memory.uninitialised<float>(count * top);
  on.score_tokens(chain_from(question, memory), {logits.view()}, targets,
                  {.logprobs = logprobs,
                   .ranks = ranks,
                   .top_ids = lk::rows(top_ids, count, top),
                   .top_logprobs = lk::rows(top_logprobs, count, top)});
  return {{"logprobs", to_json(memory.read(logprobs))},
          {"ranks", memory.read(ranks)},
          {"top_ids", in_rows(memory.read(top_ids), count)},
          {"top_logprobs", to_json(in_rows(memory.read(top_logprobs), count))}};
}

/// Case: `lengths`, `memory`, `step`. Answer: `mask` [row][slot].
json answer_pad_mask(backend& on, const json& question) {
  arena memory(on);
  const std::span<const std::int64_t> lengths = memory.copy_of(numbers_from<std::int64_t>(question.at("lengths")));
  const std::int64_t count = std::ssize(lengths);
  const std::int64_t slots = question.at("memory").get<std::uint16_t>();
  const auto mask = memory.uninitialised<std::uint8_t>(count * slots);
  on.call(pad_mask_call{lengths, param_from<std::uint64_t>(question.at("step"), memory), lk::rows(mask, count, slots)});
  return {{"mask", in_rows(memory.read(mask), count)}};
}

json answer(backend& on, const std::string& line) try {
  const json question = json::parse(line);
  const std::string op = question.at("op");
  if (op == "sample") return answer_sample(on, question);
  if (op == "score_tokens") return answer_score_tokens(on, question);
  if (op == "route" && question.contains("folder")) return answer_layer_route(on, question);
  if (op == "route") return question.contains("config") ? answer_model_route(on, question) : answer_route(on, question);
  if (op == "group") return answer_group(on, question);
  if (op == "select") return answer_select(on, question);
  if (op == "subset") return answer_subset(on, question);
  if (op == "stop") return answer_stop(question);
  if (op == "pad_mask") return answer_pad_mask(on, question);
  throw std::invalid_argument("unknown op: " + op);
} catch (const std::exception& error) {
  return {{"error", error.what()}};
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 2 || arguments[0] != "--on" || (arguments[1] != "cpu" && arguments[1] != "gpu")) {
    std::cerr << "usage: llmkit-cases --on cpu|gpu < cases.jsonl\n";
    return 2;
  }
  if (arguments[1] == "gpu" && !has_gpu()) {
    std::cerr << "llmkit-cases: there is no GPU\n";
    return exit_skipped;
  }
  const std::unique_ptr<backend> on = arguments[1] == "gpu" ? std::make_unique<gpu_backend>() : make_cpu_backend();
  for (std::string line; std::getline(std::cin, line);) {
    // A parser's message may quote bytes that are not UTF-8. Reading `cin` flushes `cout`, so a caller can take turns.
    std::cout << answer(*on, line).dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace llmkit_test::cases

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  return llmkit_test::cases::run({argv + 1, argv + argc});
}
