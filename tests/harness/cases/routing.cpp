// The cases `route` and `group`.
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "cases/model_files.hpp"
#include "cases/translate.hpp"

namespace llmkit_test::cases {
namespace {

lk::dynamic_chain gate_named(const std::string& name) {
  if (name == "sigmoid") return lk::sigmoid();
  if (name == "softmax") return lk::softmax();
  if (name == "sqrt_softplus") return lk::sqrt_softplus();
  throw std::invalid_argument("unknown score: " + name);
}

lk::dynamic_chain router_from(const json& question, arena& memory) {
  lk::dynamic_chain choice;
  if (question.contains("bias")) choice |= lk::bias(memory.copy_of(numbers_from<float>(question["bias"])));
  if (const int groups = question.value("groups", 1); groups > 1) {
    choice |= lk::top_groups({.groups = groups,
                              .keep = question.at("kept_groups"),
                              .best = question.value("group_best", 2),
                              .zero_rejected = question.value("zero_rejected", false)});
  }
  choice |= lk::top_k(question.at("k").get<int>());

  const lk::dynamic_chain gate = gate_named(question.at("score"));
  const lk::dynamic_chain chosen = lk::choose_by(choice);
  lk::dynamic_chain router = question.value("score_after_top_k", false) ? chosen | gate : gate | chosen;
  if (question.value("normalize", false)) router |= lk::normalize(question.value("epsilon", 1e-20f));
  return router | lk::scale(question.value("scale", 1.0f));
}

}  // namespace

json routes_of(backend& on, const json& question, const lk::dynamic_chain& router, std::int64_t k) {
  arena memory(on);
  const matrix rows = matrix_from(question.at("logits"));
  const stored_matrix logits(memory, rows, {.type = dtype_from(question.value("dtype", "f32"))});
  const std::int64_t tokens = std::ssize(rows);
  const auto ids = memory.uninitialised<std::int32_t>(tokens * k);
  const auto weights = memory.uninitialised<float>(tokens * k);
  on.route(router, {logits.view()}, {.ids = lk::rows(ids, tokens, k), .weights = lk::rows(weights, tokens, k)});
  return {{"ids", in_rows(memory.read(ids), tokens)}, {"weights", to_json(in_rows(memory.read(weights), tokens))}};
}

json answer_route(backend& on, const json& question) {
  arena memory(on);
  return routes_of(on, question, router_from(question, memory), question.at("k").get<std::uint16_t>());
}

json answer_group(backend& on, const json& question) {
  arena memory(on);
  const json& rows = question.at("ids");
  const std::int64_t tokens = std::ssize(rows);
  const std::int64_t k = tokens > 0 ? std::ssize(rows[0]) : 1;
  std::vector<std::int64_t> ids;
  for (const json& row : rows) {
    if (std::ssize(row) != k) throw std::invalid_argument("the rows of ids differ in width");
    for (const json& id : row) ids.push_back(id);
  }

  const lk::expert_grouping grouping{.experts = question.at("experts"), .block = question.at("block")};
  const std::int64_t aligned = lk::aligned_slot_count(grouping, tokens, k);
  const auto offsets = memory.uninitialised<int>(grouping.experts + 1);
  const auto slots = memory.uninitialised<int>(ids.size());
  const auto places = memory.uninitialised<int>(ids.size());
  const auto aligned_slots = memory.uninitialised<int>(aligned);
  const auto block_experts = memory.uninitialised<int>(aligned / grouping.block);
  const auto padded_total = memory.uninitialised<int>(1);
  on.call(group_call{lk::rows(memory.copy_of(ids), tokens, k),
                     grouping,
                     {.offsets = offsets,
                      .slots = slots,
                      .places = places,
                      .aligned_slots = aligned_slots,
                      .block_experts = block_experts,
                      .padded_total = padded_total}});
  const int padded = memory.read(padded_total)[0];
  return {{"offsets", memory.read(offsets)},
          {"slots", memory.read(slots.first(memory.read(offsets).back()))},
          {"places", memory.read(places)},
          {"aligned_slots", memory.read(aligned_slots.first(padded))},
          {"block_experts", memory.read(block_experts.first(padded / grouping.block))}};
}

}  // namespace llmkit_test::cases
