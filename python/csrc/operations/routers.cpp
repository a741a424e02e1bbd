// Presets, and the routers of models' folders. Chains go to Python as text.
#include <llmkit/io.hpp>
#include <llmkit/stages/routers.hpp>
#include <llmkit/text.hpp>
#include <span>
#include <string>

#include "functions.hpp"

namespace llmkit_torch {
namespace {

/// Prints routers, with `$correction`, `$factors` and `$table` for their tensors.
class router_printer {
 public:
  [[nodiscard]] lk::value_list correction() const { return std::span(&correction_, 1); }
  [[nodiscard]] lk::value_list factors() const { return std::span(&factor_, 1); }
  [[nodiscard]] lk::id_list table() const { return std::span(&id_, 1); }

  [[nodiscard]] std::string operator()(const lk::dynamic_chain& router) const {
    lk::bindings names;
    names.bind("correction", correction()).bind("factors", factors()).bind("table", table());
    return lk::to_string(router, names);
  }

 private:
  float correction_ = 0;
  float factor_ = 0;
  std::int32_t id_ = 0;
};

}  // namespace

reference router_presets(call& /*own*/) {
  namespace routers = lk::routers;
  const router_printer print;
  reference texts = owned(PyDict_New());
  set_item(texts, "deepseek_v3", print(routers::deepseek_v3(print.correction())));
  set_item(texts, "deepseek_v3_zero_rejected",
           print(routers::deepseek_v3(print.correction(), {.zero_rejected = true})));
  set_item(texts, "deepseek_v2", print(routers::deepseek_v2()));
  set_item(texts, "deepseek_v4", print(routers::deepseek_v4(print.correction())));
  set_item(texts, "deepseek_v4_by_table", print(routers::deepseek_v4_by_table(print.table())));
  set_item(texts, "kimi_k2", print(routers::kimi_k2(print.correction())));
  set_item(texts, "glm_4_5", print(routers::glm_4_5(print.correction())));
  set_item(texts, "qwen3_moe", print(routers::qwen3_moe()));
  set_item(texts, "mixtral", print(routers::mixtral()));
  set_item(texts, "gpt_oss", print(routers::gpt_oss()));
  set_item(texts, "llama4", print(routers::llama4()));
  set_item(texts, "gemma4", print(routers::gemma4(print.factors())));
  set_item(texts, "ernie_4_5", print(routers::ernie_4_5(print.correction())));
  set_item(texts, "phimoe", print(routers::phimoe()));
  return texts;
}

reference read_router_config(call& own) {
  const auto [path, text] = own.reads("path", "text");
  const lk::router_config config =
      text.given() ? lk::parse_router_config(text.text()) : lk::read_router_config(path.path());
  reference members = owned(PyDict_New());
#define LLMKIT_MEMBER(name) set_item(members, #name, config.name)
  LLMKIT_MEMBER(model_type);
  LLMKIT_MEMBER(experts);
  LLMKIT_MEMBER(k);
  LLMKIT_MEMBER(needs_bias);
  LLMKIT_MEMBER(bias_tensor);
  LLMKIT_MEMBER(factor_tensor);
  LLMKIT_MEMBER(table_tensor);
  LLMKIT_MEMBER(layers);
  LLMKIT_MEMBER(dense_layers);
  LLMKIT_MEMBER(hash_layers);
  LLMKIT_MEMBER(shared_experts);
  LLMKIT_MEMBER(shared_weight);
  LLMKIT_MEMBER(identity_experts);
  LLMKIT_MEMBER(skip_experts);
  LLMKIT_MEMBER(has_image_experts);
#undef LLMKIT_MEMBER
  constexpr const char* weightings[] = {"constant", "own_gate", "router"};
  set_item(members, "shared_weighted_by", weightings[static_cast<int>(config.shared_weighted_by)]);

  const router_printer print;
  const lk::value_list correction = config.needs_bias ? print.correction() : lk::value_list();
  const lk::value_list factors = config.factor_tensor.empty() ? lk::value_list() : print.factors();
  set_item(members, "text", print(config.chain(correction, factors)));
  set_item(members, "_text_by_table", config.hash_layers.empty() ? "" : print(config.chain_by_table(print.table())));
  set_item(members, "_config", capsule_with(config));
  return members;
}

reference read_router_tensors(call& own) {
  const auto [config, path, layer] = own.reads("config", "path", "layer");
  const lk::router_tensors tensors = lk::read_router_tensors(content_of<lk::router_config>(config.object),
                                                             lk::checkpoint(path.path()), layer.within());
  return tuple_of(tensors.correction, tensors.image_correction, tensors.factors, tensors.table);
}

}  // namespace llmkit_torch
