#include "cases/model_files.hpp"

#include <llmkit/io.hpp>
#include <string>
#include <vector>

#include "backend/gpu_backend.hpp"

namespace llmkit_test::cases {

std::optional<lk::model_sampler> model_sampler_from(backend& on, const json& question, arena& memory) {
  if (!question.contains("generation_config")) return std::nullopt;
  auto config = lk::parse_generation_config(question["generation_config"].get<std::string>());
  config.unhonoured_keys.clear();  // a case asks about the chain alone
  const lk::history past = history_from(question, memory);
  if (auto* device = dynamic_cast<gpu_backend*>(&on)) return lk::model_sampler(device->place(), config, past);
  lk::cpu host;
  return lk::model_sampler(host, config, past);
}

json answer_model_route(backend& on, const json& question) {
  arena memory(on);
  const auto config = lk::parse_router_config(question.at("config").get<std::string>());
  auto bias = numbers_from<float>(question.value("bias", json::array()));
  if (bias.empty() && config.needs_bias) bias.resize(config.experts);  // a case leaves a bias of zeros out
  return routes_of(on, question, config.chain(memory.copy_of(bias)), config.k);
}

}  // namespace llmkit_test::cases
