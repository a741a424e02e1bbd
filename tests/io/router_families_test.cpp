// What holds for every family of routers. transformers/compare.py checks their rules.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <llmkit/io/read_router_config.hpp>
#include <llmkit/routing.hpp>
#include <llmkit/text.hpp>
#include <string>
#include <utility>
#include <vector>

#include "io/bad_file.hpp"
#include "io/router_checks.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

namespace families = lk::detail::router_families;

std::string replaced(std::string whole, const std::string& part, const std::string& by) {
  for (std::size_t at = 0; (at = whole.find(part, at)) != std::string::npos; at += by.size()) {
    whole.replace(at, part.size(), by);
  }
  return whole;
}

void append(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

/// The cells of the manual's table that follow a type.
std::string cells_of(const lk::router_config& config) {
  const lk::router_tensors tensors = tensors_for(config);
  lk::bindings names;
  if (config.needs_bias) names.bind("b", tensors.correction);
  if (!tensors.factors.empty()) names.bind("f", tensors.factors);
  std::string chain = lk::to_string(config.chain(tensors.correction, tensors.factors), names);
  chain = replaced(replaced(replaced(chain, text("top_k(", config.k, ")"), "top_k(k)"), "|", "\\|"), "$", "");

  std::string tensor_names;
  for (const std::string& name : {config.bias_tensor, config.factor_tensor, config.table_tensor}) {
    if (!name.empty()) append(tensor_names, "`" + name + "`");
  }
  std::string dense;
  for (const int layer : config.dense_layers) append(dense, text(layer));
  const char* weighting = config.shared_weighted_by == lk::shared_weighting::own_gate ? ", own gate"
                          : config.shared_weighted_by == lk::shared_weighting::router ? ", router"
                                                                                      : "";
  return text("`", chain, "` | ", tensor_names, " | ", config.shared_experts, weighting, " | ", dense);
}

/// Types that are alike share a row.
std::string table_of_families() {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const auto& family : families::known) {
    const std::string cells = cells_of(usual_router_of(family.type, R"("num_hidden_layers": 6)"));
    auto row = std::ranges::find(rows, cells, &std::pair<std::string, std::string>::second);
    if (row == rows.end()) row = rows.emplace(row, "", cells);
    append(row->first, text("`", family.type, "`"));
  }
  std::string table;
  for (const auto& [types, cells] : rows) table += text("| ", types, " | ", cells, " |\n");
  return replaced(table, "|  |", "| |");
}

TEST_CASE("the manual's tables have each family, and no other") {
  const std::string page = lk::detail::read_file(LLMKIT_ROUTERS_PAGE, 1 << 20);
  std::string refusals;
  for (const auto& [type, reason] : families::refused) refusals += text("| `", type, "` | ", reason, " |\n");
  for (const std::string& table : {table_of_families(), refusals}) {
    INFO("docs/model_routers.md must have this table:\n", table);
    CHECK(page.find("---|\n" + table + "\n") != std::string::npos);
  }
}

TEST_CASE("each type is listed once, in order") {
  CHECK(std::ranges::adjacent_find(families::known, std::greater_equal(), &families::family::type) ==
        families::known.end());
}

TEST_CASE("every router takes the narrow engine, as straight code") {
  for (const lk::router_config& config : every_router()) {
    const lk::router_tensors tensors = tensors_for(config);
    const lk::dynamic_chain chain = config.chain(tensors.correction, tensors.factors);
    INFO(config.model_type, ": ", lk::to_string(chain));
    lk::detail::router_array stages;
    REQUIRE(stages.append_all(chain));
    CHECK(lk::detail::fitted_router(stages).outline.size() == 1);
  }
}

TEST_CASE("every router routes as its config says") {
  lk::cpu on;
  const auto make = [&](const auto&... arguments) { return lk::model_router(on, arguments...); };
  check_every_router(*make_cpu_backend(), make);
  check_tensors_of_router(*make_cpu_backend(), make);
}

TEST_CASE("a family that cannot be a chain is refused with its reason") {
  for (const auto& [type, reason] : families::refused) {
    CHECK_BAD_FILE(text("the router of ", type, " cannot be read: ", reason), usual_router_of(type));
  }
}

}  // namespace
}  // namespace llmkit_test
