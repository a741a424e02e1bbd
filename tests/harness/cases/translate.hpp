// From the JSON of a case to the library's arguments, and from its results back.
#pragma once

#include <llmkit/sampling.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "backend/arena.hpp"
#include "backend/stored_matrix.hpp"

namespace llmkit_test::cases {

using json = nlohmann::json;

/// JSON has no numbers that are not finite, so those travel as "nan", "inf" and "-inf".
template <class T>
T number_from(const json& value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (value.is_string()) return std::stof(value.get<std::string>());
  }
  return value.get<T>();
}

template <class T>
std::vector<T> numbers_from(const json& list) {
  std::vector<T> numbers;
  for (const json& value : list) numbers.push_back(number_from<T>(value));
  return numbers;
}

/// A number, or a list with one for each row.
template <class T>
lk::param<T> param_from(const json& value, arena& memory) {
  using wide = std::conditional_t<std::is_same_v<T, int>, std::int64_t, T>;  // the library narrows it
  if (value.is_array()) return lk::per_row(memory.copy_of(numbers_from<wide>(value)));
  return number_from<wide>(value);
}

template <class T>
std::vector<std::vector<T>> in_rows(const std::vector<T>& flat, std::int64_t count) {
  const std::int64_t width = std::ssize(flat) / count;
  std::vector<std::vector<T>> rows(count);
  for (std::int64_t r = 0; r < count; ++r) rows[r].assign(flat.begin() + r * width, flat.begin() + (r + 1) * width);
  return rows;
}

matrix matrix_from(const json& rows);
dtype dtype_from(const json& name);

/// The `stages` of a case, with its `history` and `prompt_length`, and fresh states.
lk::dynamic_chain chain_from(const json& question, arena& memory);

json to_json(const std::vector<float>& numbers);
json to_json(const matrix& rows);

/// Case: `logits`, `score`, `k`; optionally `dtype`, `score_after_top_k`, `bias`, `groups`, `kept_groups`,
/// `group_best`, `zero_rejected`, `normalize`, `epsilon`, `scale`. Answer: `ids` and `weights` [token][k].
json answer_route(backend& on, const json& question);

/// Case: `ids`, `experts`, `block`.
/// Answer: `offsets`, `slots`, `places`, `aligned_slots` and `block_experts`, each cut to its used length.
json answer_group(backend& on, const json& question);

/// Case: `scores`, `stages`, `capacity`; optionally `dtype`, `order`, `starts`, `lengths`, `pool`, `complement`.
/// Answer: `ids` [row][capacity] and `counts` [row]; with `complement`, of the ids that were removed.
json answer_select(backend& on, const json& question);

/// Case: `rows`, `width`, `k`; optionally `seed`, `step`. Answer: `ids` [row][k].
json answer_subset(backend& on, const json& question);

/// Case: `stops` and `pieces`, as lists of bytes.
/// Answer: `emitted` [piece], up to the one that stops; `stop`, an index or -1; `rest`, which was still held.
json answer_stop(const json& question);

}  // namespace llmkit_test::cases
