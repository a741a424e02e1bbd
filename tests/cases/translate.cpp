#include "cases/translate.hpp"

#include <cmath>
#include <stdexcept>

namespace llmkit_test::cases {
namespace {

lk::dynamic_chain stage_from(const json& stage, arena& memory) {
  const auto real = [&](const char* key) { return param_from<float>(stage.at(key), memory); };
  const auto whole = [&](const char* key) { return param_from<int>(stage.at(key), memory); };
  const auto whole_or = [&](const char* key, int absent) { return stage.contains(key) ? whole(key) : absent; };
  const auto flag = [&](const char* key) { return stage.value(key, false); };

  const std::string name = stage.at("stage");
  if (name == "temperature") return lk::temperature(real("t"));
  if (name == "top_k") return lk::top_k(whole("k"));
  if (name == "top_p") {
    return lk::top_p(real("p"), {.min_keep = whole_or("min_keep", 1), .drop_crossing = flag("drop_crossing")});
  }
  if (name == "min_p") return lk::min_p(real("p"), {.min_keep = whole_or("min_keep", 1)});
  throw std::invalid_argument("unknown stage: " + name);
}

json number_to_json(float number) {
  if (std::isfinite(number)) return number;
  if (std::isnan(number)) return "nan";
  return number > 0 ? "inf" : "-inf";
}

}  // namespace

matrix matrix_from(const json& rows) {
  matrix numbers;
  for (const json& row : rows) numbers.push_back(numbers_from<float>(row));
  return numbers;
}

dtype dtype_from(const json& name) {
  if (name == "f32") return dtype::f32;
  if (name == "f16") return dtype::f16;
  if (name == "bf16") return dtype::bf16;
  throw std::invalid_argument("unknown dtype: " + name.dump());
}

lk::dynamic_chain chain_from(const json& stages, arena& memory) {
  lk::dynamic_chain chain;
  for (const json& stage : stages) chain |= stage_from(stage, memory);
  return chain;
}

json to_json(const matrix& rows) {
  json lists = json::array();
  for (const auto& row : rows) {
    json& list = lists.emplace_back(json::array());
    for (const float number : row) list.push_back(number_to_json(number));
  }
  return lists;
}

}  // namespace llmkit_test::cases
