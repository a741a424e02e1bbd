#include "cases/translate.hpp"

#include <cmath>
#include <stdexcept>

namespace llmkit_test::cases {
namespace {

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

json to_json(const std::vector<float>& numbers) {
  json list = json::array();
  for (const float number : numbers) list.push_back(number_to_json(number));
  return list;
}

json to_json(const matrix& rows) {
  json lists = json::array();
  for (const auto& row : rows) lists.push_back(to_json(row));
  return lists;
}

}  // namespace llmkit_test::cases
