#include "cases/model_files.hpp"

#include <cstdint>
#include <llmkit/io.hpp>
#include <string>
#include <vector>

#include "backend/gpu_backend.hpp"

namespace llmkit_test::cases {
namespace {

/// `Made(place, arguments...)`, in the memory of the backend.
template <class Made, class... Arguments>
Made make_on(backend& on, const Arguments&... arguments) {
  if (auto* device = dynamic_cast<gpu_backend*>(&on)) return Made(device->place(), arguments...);
  lk::cpu host;
  return Made(host, arguments...);
}

}  // namespace

std::optional<lk::model_sampler> model_sampler_from(backend& on, const json& question, arena& memory) {
  if (!question.contains("generation_config")) return std::nullopt;
  auto config = lk::parse_generation_config(question["generation_config"].get<std::string>());
  config.unhonoured_keys.clear();  // a case asks about the chain alone
  return make_on<lk::model_sampler>(on, config, history_from(question, memory));
}

json answer_model_route(backend& on, const json& question) {
  arena memory(on);
  const auto config = lk::parse_router_config(question.at("config").get<std::string>());
  auto bias = numbers_from<float>(question.value("bias", json::array()));
  if (bias.empty() && config.needs_bias) bias.resize(config.experts);  // a case leaves a bias of zeros out
  const std::vector<float> ones(config.factor_tensor.empty() ? 0 : config.experts, 1);
  const auto factors = question.contains("factors") ? numbers_from<float>(question["factors"]) : ones;
  return routes_of(on, question, config.chain(memory.copy_of(bias), memory.copy_of(factors)), config.k);
}

json answer_layer_route(backend& on, const json& question) {
  arena memory(on);
  const std::string folder = question.at("folder");
  const lk::router_config config = lk::read_router_config(folder);
  const auto router = make_on<lk::model_router>(on, config, lk::checkpoint(folder), question.at("layer").get<int>());
  const auto token_ids = memory.copy_of(numbers_from<std::int64_t>(question.at("token_ids")));
  const lk::dynamic_chain chain = question.value("images", false) ? router.image_chain() : router.chain(token_ids);
  json answer = routes_of(on, question, chain, config.k);
  answer.update({{"experts", config.experts},
                 {"skip_experts", config.skip_experts},
                 {"tensors", {config.bias_tensor, config.factor_tensor, config.table_tensor}},
                 {"layers", config.layers},
                 {"dense_layers", config.dense_layers},
                 {"shared_experts", config.shared_experts},
                 {"shared_weight", config.shared_weight},
                 {"shared_have_gate", config.shared_weighted_by == lk::shared_weighting::own_gate}});
  return answer;
}

}  // namespace llmkit_test::cases
