// The statistics of how many neurons a batch activates.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

/// Each piece has memory of its own, which is freed when the next one is read.
template <class T = float>
lk::activation_stats measure(const matrix& rows, int piece_rows, const lk::activation_options& options,
                             layout shape = {}) {
  arena memory(under_test());
  const auto read = [&](std::int64_t first) {
    memory = arena(under_test());
    const matrix piece(rows.begin() + first, rows.begin() + std::min(first + piece_rows, std::ssize(rows)));
    return std::get<lk::row_span<T>>(stored_matrix(memory, piece, shape).view());
  };
  lk::activation_stats result;
  under_test().call(activation_call<T>{std::ssize(rows), read, options, &result});
  return result;
}

matrix sparse_rows(int count, int width, dice& random) {
  matrix rows(count, std::vector<float>(width));
  for (std::vector<float>& row : rows) {
    for (float& value : row)
      value = random.chance(0.05) ? random.one_of({0.25f, INFINITY}) : random.one_of({0.0f, -0.0f, -1.0f, NAN});
  }
  return rows;
}

}  // namespace

TEST_CASE("batches of one row give the rows' own counts") {
  lk::activation_stats stats = measure({{1, 0, 0, 0}, {1, 2, 3, -4}}, 2, {});
  std::ranges::sort(stats.counts);
  CHECK(stats.counts == std::vector{1, 3});
  CHECK(stats.mean == 2);
  CHECK(stats.deviation == 1);
  CHECK(stats.share == 0.5);
}

TEST_CASE("each batch counts the union of its rows, whatever the pieces and the layout") {
  for (int number = 0; number < 40; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int count = 1 + random.below(60);
    const int width = random.one_of({1, 31, 128, 1000, 4099});
    const matrix rows = sparse_rows(count, width, random);
    const lk::activation_options options{.batch_size = 1 + random.below(std::min(count, 9)), .seed = random.bits()};

    const std::vector<std::uint32_t> places = lk::detail::shuffled_places(count, options.seed);
    std::vector<int> expected(count / options.batch_size);
    for (int id = 0; id < width; ++id) {
      std::vector<bool> is_active(count);
      for (int row = 0; row < count; ++row) {
        if (rows[row][id] > 0) is_active[places[row] / options.batch_size] = true;
      }
      for (std::size_t batch = 0; batch < expected.size(); ++batch) expected[batch] += is_active[batch] ? 1 : 0;
    }
    CHECK(measure(rows, count, options).counts == expected);
    CHECK(measure<__half>(rows, 1 + random.below(count), options, {dtype::f16, 1, 3}).counts == expected);
  }
}

TEST_CASE("the shuffle parts neighbours, uses no row twice, and follows the seed") {
  // Each row has a neuron of its own, and one that it shares with its run of ten.
  matrix rows(205, std::vector<float>(256));
  for (int row = 0; row < 205; ++row) rows[row][row] = rows[row][205 + row / 10] = 1;
  const lk::activation_stats stats = measure(rows, 64, {.batch_size = 10, .seed = 1});
  CHECK(stats.counts.size() == 20);
  CHECK(stats.mean == doctest::Approx(18.2).epsilon(0.04));
  CHECK(measure(rows, 64, {.batch_size = 10, .seed = 2}).counts != stats.counts);
  CHECK(measure(rows, 64, {.batch_size = 205}).counts == std::vector{226});
}

TEST_CASE("progress is reported after each piece") {
  std::vector<std::pair<std::int64_t, std::int64_t>> reports;
  const auto progress = [&](std::int64_t done, std::int64_t rows) { reports.emplace_back(done, rows); };
  measure(matrix(10, {1}), 4, {.batch_size = 3, .progress = progress});
  CHECK(reports == decltype(reports){{4, 10}, {8, 10}, {10, 10}});
}

TEST_CASE("a batch size or a piece that does not fit is refused") {
  const matrix rows(4, {1, 2});
  CHECK_REFUSED("batch_size is 0", measure(rows, 4, {.batch_size = 0}));
  CHECK_REFUSED("batch_size is 5", measure(rows, 4, {.batch_size = 5}));
  CHECK_REFUSED("rows is 0", measure({}, 4, {}));
  CHECK_REFUSED("from row 1 has width 1; it must have 2", measure({{1, 2}, {1}}, 1, {}));

  arena memory(under_test());
  const auto data = memory.filled(8, 1.0f);
  lk::activation_stats result;
  const auto with_pieces_of = [&](int count) {
    under_test().call(activation_call<float>{4, [&](std::int64_t) { return lk::rows(data, count, 2); }, {}, &result});
  };
  CHECK_REFUSED("from row 0 has 0 rows", with_pieces_of(0));
  CHECK_REFUSED("from row 3 has 3 rows; it must have 1 to 1", with_pieces_of(3));
}

}  // namespace llmkit_test
