// Limits on sizes, at their value and one past it. Where that would take gigabytes, the batch has no rows.
#include <doctest/doctest.h>

#include <cstdint>
#include <llmkit/routing.hpp>
#include <llmkit/sparse.hpp>
#include <span>
#include <stdexcept>
#include <vector>

#include "support/refusal.hpp"

namespace lk = llmkit;

namespace {

constexpr std::int64_t most = lk::max_count;

std::int32_t never_read = 0;

auto table(std::int64_t count, std::int64_t width) { return lk::rows(&never_read, count, width); }

}  // namespace

TEST_CASE("a batch has max_count rows") {
  CHECK_NOTHROW(lk::validate(lk::cpu{}, lk::top_k(1), most));
  CHECK_REFUSED("has 1073741825 rows", lk::validate(lk::cpu{}, lk::top_k(1), most + 1));

  const auto stop = [](std::int64_t /*first_row*/) -> lk::row_span<float> { throw std::range_error("it began"); };
  CHECK_THROWS_AS(lk::measure_activation(lk::cpu{}, most, stop), std::range_error);
  CHECK_REFUSED("rows is 1073741825", lk::measure_activation(lk::cpu{}, most + 1, stop));
}

TEST_CASE("given indices have max_list entries a row, or max_count pairs, and are below max_width") {
  CHECK_NOTHROW(lk::from_ids(table(1, lk::max_list), lk::max_width));
  CHECK_REFUSED("4194305 entries a row", lk::from_ids(table(1, lk::max_list + 1), 1));
  CHECK_REFUSED("has width 4194305", lk::from_ids(table(1, 1), lk::max_width + 1));
  CHECK_NOTHROW(lk::from_mask(table(1, lk::max_list), lk::max_width));
  CHECK_REFUSED("4194305 entries a row", lk::from_mask(table(1, lk::max_list + 1), 1));
  CHECK_NOTHROW(lk::from_pairs(table(most, 2), 1, 1));
  CHECK_REFUSED("1073741825 pairs", lk::from_pairs(table(most + 1, 2), 1, 1));
}

TEST_CASE("an output of indices has max_count entries") {
  const auto convert = [](const lk::index_outputs& out) {
    lk::convert_indices(lk::cpu{}, lk::from_ids(table(0, 1), 1), out);
  };
  CHECK_NOTHROW(convert({.ids = table(0, most)}));
  CHECK_REFUSED("a capacity of 1073741825", convert({.ids = table(0, most + 1)}));
  CHECK_NOTHROW(convert({.complement = table(0, most)}));
  CHECK_REFUSED("complement has width 1073741825", convert({.complement = table(0, most + 1)}));
  CHECK_NOTHROW(convert({.mask = table(0, most)}));
  CHECK_REFUSED("mask has width 1073741825", convert({.mask = table(0, most + 1)}));
  CHECK_NOTHROW(convert({.pairs = table(most, 2)}));
  CHECK_REFUSED("pairs has 1073741825 rows", convert({.pairs = table(most + 1, 2)}));
}

TEST_CASE("a grouping has max_width experts and max_count slots, padding included") {
  CHECK(lk::aligned_slot_count({.experts = lk::max_width}, most / 2, 2) == most);
  CHECK_REFUSED("experts is 4194305", lk::aligned_slot_count({.experts = lk::max_width + 1}, 1, 1));
  CHECK_REFUSED("at most 1073741824", lk::aligned_slot_count({.experts = 1}, most + 1, 1));

  const std::vector<int> chosen{0};
  std::int64_t padded = 0;
  const auto group = [&](int block) {
    lk::group_by_expert(lk::cpu{}, lk::rows(chosen, 1, 1), {.experts = 1, .block = block}, {.padded_total = &padded});
  };
  group(lk::max_count);
  CHECK(padded == most);
  CHECK_REFUSED("may have 1073741825 entries", group(lk::max_count + 1));
}

TEST_CASE("a bias is updated for max_width experts, with counts of up to 2^41") {
  constexpr std::int64_t most_load = std::int64_t{1} << 41;
  std::vector<std::int64_t> counts(lk::max_width + 1, most_load);
  std::vector<float> bias(counts.size());
  CHECK_REFUSED("counts has size 4194305", lk::update_bias(lk::cpu{}, counts, 1.0f, bias));

  counts[0] = most_load - 1;
  counts[1] = most_load + 1;  // counts as the most, so that the mean stays below that
  lk::update_bias(lk::cpu{}, std::span(counts).first(lk::max_width), 1.0f, bias.data());
  CHECK(bias[0] == 1);
  CHECK(bias[1] == -1);
  CHECK(bias[lk::max_width - 1] == -1);
}

TEST_CASE("subsets and index sizes are for up to max_width neurons") {
  CHECK(lk::index_sizes(lk::max_width).back() == lk::max_width);
  CHECK_REFUSED("neurons is 4194305", lk::index_sizes(lk::max_width + 1));

  int size = 0;
  lk::random_subsets(lk::cpu{}, {.width = lk::max_width, .size = 5}, {}, {.counts = &size});
  CHECK(size == 5);
  CHECK_REFUSED("has width 4194305",
                lk::random_subsets(lk::cpu{}, {.width = lk::max_width + 1}, {}, {.counts = &size}));
}
