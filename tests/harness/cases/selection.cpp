// The cases `select` and `subset`.
#include <cstdint>
#include <stdexcept>
#include <string>

#include "cases/translate.hpp"

namespace llmkit_test::cases {
namespace {

lk::pool pool_named(const std::string& name) {
  if (name == "max") return lk::pool::max;
  if (name == "relu_sum") return lk::pool::relu_sum;
  throw std::invalid_argument("unknown pool: " + name);
}

lk::index_order order_named(const std::string& name) {
  if (name == "by_id") return lk::index_order::by_id;
  if (name == "by_rank") return lk::index_order::by_rank;
  throw std::invalid_argument("unknown order: " + name);
}

std::int64_t size_from(const json& value) {
  const auto size = value.get<std::int64_t>();
  if (size < 0 || size > 2 * lk::max_width) throw std::invalid_argument("size out of range: " + value.dump());
  return size;
}

any_source source_from(const json& question, arena& memory) {
  const bool has_windows = question.contains("starts") || question.contains("lengths");
  if (question.contains("pool")) {
    if (has_windows) throw std::invalid_argument("a pool takes no windows");
    return pool_named(question["pool"]);
  }
  if (!has_windows) return {};
  return window_call{param_from<int>(question.value("starts", json(0)), memory),
                     param_from<int>(question.value("lengths", json(INT32_MAX)), memory)};
}

}  // namespace

json answer_select(backend& on, const json& question) {
  arena memory(on);
  const matrix rows = matrix_from(question.at("scores"));
  const stored_matrix scores(memory, rows, {.type = dtype_from(question.value("dtype", "f32"))});
  const std::int64_t count = question.contains("pool") ? 1 : std::ssize(rows);
  const std::int64_t capacity = size_from(question.at("capacity"));
  const auto ids = memory.uninitialised<std::int32_t>(count * capacity);
  const auto counts = memory.uninitialised<std::int32_t>(count);

  lk::index_outputs out{.order = order_named(question.value("order", "by_id"))};
  const bool lists_removed = question.value("complement", false);
  (lists_removed ? out.complement : out.ids) = lk::rows(ids, count, capacity);
  (lists_removed ? out.complement_counts : out.counts) = counts;
  on.select(chain_from(question, memory), {scores.view()}, out, source_from(question, memory));
  return {{"ids", in_rows(memory.read(ids), count)}, {"counts", memory.read(counts)}};
}

json answer_subset(backend& on, const json& question) {
  arena memory(on);
  const lk::subset_shape shape{size_from(question.at("rows")), question.at("width"), size_from(question.at("k"))};
  const auto ids = memory.uninitialised<std::int32_t>(shape.rows * shape.size);
  const lk::rng noise{.seed = param_from<std::uint64_t>(question.value("seed", json(0)), memory),
                      .step = param_from<std::uint64_t>(question.value("step", json(0)), memory)};
  on.call(subset_call{shape, noise, {.ids = lk::rows(ids, shape.rows, shape.size)}});
  return {{"ids", shape.rows > 0 ? json(in_rows(memory.read(ids), shape.rows)) : json::array()}};
}

}  // namespace llmkit_test::cases
