#include "support/subset_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "reference/noise.hpp"

namespace llmkit_test {
namespace {

void check_least_noise(const whole_list& subset, const reference::noise& noise) {
  REQUIRE(std::ranges::adjacent_find(subset.listed, std::greater_equal{}) == subset.listed.end());
  double worst_inside = INFINITY;
  double best_outside = -INFINITY;
  std::size_t next = 0;
  for (int id = 0; id < subset.width; ++id) {
    if (next < subset.listed.size() && subset.listed[next] == id) {
      worst_inside = std::min(worst_inside, noise.gumbel(id));
      ++next;
    } else {
      best_outside = std::max(best_outside, noise.gumbel(id));
    }
  }
  CHECK(next == subset.listed.size());
  // A float holds a uniform variable to 2^-25, which near 1 moves its logarithm by that times `e^E`.
  const double variable = std::exp(-std::max(best_outside, -2.9));
  CHECK(worst_inside >= best_outside - 1e-6 - 1e-7 * std::expm1(variable) / variable);
}

/// Ids in any order, with repeats, and with entries that are no ids.
ids noisy_list(int length, int width, dice& random) {
  ids list(length);
  for (std::int64_t& id : list)
    id = random.chance(0.9) ? random.below(width) : random.one_of({-1, -1, width, INT32_MIN});
  if (random.chance(0.5)) std::ranges::sort(list);
  return list;
}

void check_conversion(backend& on, const lk::given_indices& in, const std::vector<whole_list>& lists, dice& random) {
  const auto rows = static_cast<int>(lists.size());
  const output_choice choice =
      random_outputs(random, rows, lists[0].width, static_cast<int>(lists[0].listed.size()), false);
  INFO(choice);
  arena memory(on);
  const stored_indices out(memory, rows, choice);
  on.call(convert_call{in, out.outputs()});
  CHECK(out.fault(lists) == "");
}

}  // namespace

std::vector<whole_list> draw_subsets(backend& on, const lk::subset_shape& shape, const lk::rng& noise) {
  arena memory(on);
  const auto listed = memory.filled<std::int64_t>(shape.rows * shape.size, unwritten);
  on.call(subset_call{shape, noise, {.ids = lk::rows(listed, shape.rows, shape.size)}});
  const ids all = memory.read(listed);
  std::vector<whole_list> lists;
  lists.reserve(shape.rows);
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    lists.push_back(
        list_of({all.begin() + row * shape.size, all.begin() + (row + 1) * shape.size}, static_cast<int>(shape.width)));
  }
  return lists;
}

void check_random_subsets(backend& on, int width, dice& random) {
  const int rows = random.one_of({1, 3});
  const int size = random.one_of({0, 1, width / 4, width - width / 96, width, random.below(width + 1)});
  const std::uint64_t seed = random.bits();
  const std::uint64_t step = random.bits();
  INFO(rows, " subsets of ", size, " in ", width, ", seed ", seed, ", step ", step);
  const std::vector<whole_list> lists = draw_subsets(on, {rows, width, size}, {seed, step});
  for (int row = 0; row < rows; ++row) check_least_noise(lists[row], {seed, step, static_cast<std::uint32_t>(row)});

  output_choice choice = random_outputs(random, rows, width, size, false);
  choice.capacity = std::max(choice.capacity, size);
  INFO(choice);
  arena memory(on);
  const stored_indices out(memory, rows, choice);
  on.call(subset_call{{rows, width, size}, {seed, step}, out.outputs()});
  CHECK(out.fault(lists) == "");
}

void check_random_conversions(backend& on, int width, dice& random) {
  const int rows = random.one_of({1, 2, 7});
  const int length = random.one_of({0, 1, 16, random.below(std::min(width, 5000) + 1)});
  const int words = (width + 31) / 32;
  INFO(rows, " lists of ", length, " in ", width);
  ids table;
  ids pairs;
  std::vector<std::uint32_t> mask;
  std::vector<whole_list> lists;
  std::vector<whole_list> sets;
  for (int row = 0; row < rows; ++row) {
    ids list = noisy_list(length, width, random);
    table.insert(table.end(), list.begin(), list.end());
    table.push_back(0);  // in the gap between rows
    for (const std::int64_t id : list) {
      if (id != -1) pairs.insert(pairs.end(), {row, id});
    }
    std::erase_if(list, [&](std::int64_t id) { return id < 0 || id >= width; });
    lists.push_back(list_of(list, width));
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    sets.push_back(list_of(list, width));
    mask.resize(mask.size() + words);
    for (const std::int64_t id : list) mask[mask.size() - words + id / 32] |= 1u << id % 32;
    if (width % 32 != 0) mask.back() |= ~0u << width % 32;
  }
  if (random.chance(0.5)) pairs.insert(pairs.end(), {rows, 0, -1, -1});

  arena memory(on);
  stored_ids(memory, table, random.chance(0.5)).visit([&](auto data) {
    check_conversion(on, lk::from_ids(lk::rows(data, rows, length, length + 1), width), lists, random);
  });
  stored_ids(memory, pairs, random.chance(0.5)).visit([&](auto data) {
    check_conversion(on, lk::from_pairs(lk::rows(data, std::ssize(pairs) / 2, 2), rows, width), lists, random);
  });
  check_conversion(on, lk::from_mask(lk::rows(memory.copy_of(mask), rows, words), width), sets, random);
}

}  // namespace llmkit_test
