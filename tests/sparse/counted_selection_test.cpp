// `select` with the chains that run by counting.
#include <doctest/doctest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/random_selections.hpp"

namespace llmkit_test {
namespace {

ids ids_from(int first, int count) {
  ids run(count);
  std::iota(run.begin(), run.end(), first);
  return run;
}

/// Checks the ascending ids of a call that has room for `capacity`.
void check_ids(const select_case& call, int capacity, const std::vector<whole_list>& expected) {
  stored_case stored(under_test(), call.batch);
  const stored_indices out(stored.memory, call.rows(), {.capacity = capacity});
  select(stored, call, out.outputs());
  CHECK(out.fault(expected) == "");
}

}  // namespace

TEST_CASE("random selections by counting match the reference, in every form") {
  for (int number = 0; number < 500; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    check_selection(under_test(), random_counted_selection(random, width), random);
  }
}

TEST_CASE("64 rows of 262,144 neighbouring floats lose none of the best 2,048, which come last") {
  constexpr int width = 262'144;
  constexpr int k = 2048;
  select_case call{{.rows = matrix(64, std::vector<float>(width)), .chain = {top_k(k)}}};
  dice random = dice_for(0);
  for (int row = 0; row < 64; ++row) {
    std::vector<float>& scores = call.batch.rows[row];
    float score = std::ldexp(row % 2 == 0 ? 1.0f : -1.0f, row - 32);
    for (float& each : scores) each = score = std::nextafter(score, INFINITY);
    std::span others(scores.data(), width - k);
    if (row % 4 >= 2) random.shuffle(others);
  }
  check_ids(call, k, std::vector(64, list_of(ids_from(width - k, k), width)));
}

TEST_CASE("of a constant row, the lowest ids stay") {
  for (const int width : {64, 4000, 36'864, 200'000}) {
    for (const int k : {1, width / 3, width - width / 96, width}) {
      CAPTURE(width);
      CAPTURE(k);
      const select_case call{{.rows = {std::vector(width, 0.0f), std::vector(width, INFINITY)}, .chain = {top_k(k)}}};
      check_ids(call, k, std::vector(2, list_of(ids_from(0, k), width)));
    }
  }
}

// Fast math reads them as zero, and every comparison has to agree on that.
TEST_CASE("subnormal scores of both signs are counted consistently") {
  dice random = dice_for(0);
  for (const int width : {100, 1000, 32'768}) {
    for (const int k : {width / 25, width / 4, 3 * width / 4}) {
      select_case call{{.chain = {top_k(k)}}};
      call.batch.add_row("subnormal", width, random);
      check_selection(under_test(), call, random);
      check_against_reference(under_test(), call.batch);
    }
  }
}

TEST_CASE("a score of -0 is listed as +0, at any width") {
  for (const int width : {3, 1000}) {
    for (const bool by_rank : {false, true}) {
      const select_case call{{.rows = {std::vector(width, -0.0f)}, .chain = {top_k(1)}}};
      CHECK_FALSE(std::signbit(whole_lists(under_test(), call, by_rank)[0].scores.at(0)));
    }
  }
}

TEST_CASE("the widest row gives its better half") {
  constexpr int half = lk::max_width / 2;
  select_case call{{.rows = {std::vector<float>(lk::max_width)}, .chain = {top_k(half)}}};
  std::iota(call.batch.rows[0].begin(), call.batch.rows[0].end(), 0.0f);
  check_ids(call, half, {list_of(ids_from(half, half), lk::max_width)});
}

TEST_CASE("huge scores and NaN just outside a window are not seen, and an empty window is dead") {
  for (const int length : {5, 1000, 50'001}) {
    select_case call{{.chain = {top_k(3)}}, {1, 6, 7, 4}, {length, length, 0, -1}};
    for (int row = 0; row < 4; ++row) {
      std::vector<float> scores(length + 11, row == 1 ? NAN : FLT_MAX);
      for (int id = 0; id < call.lengths[row]; ++id) scores[call.starts[row] + id] = static_cast<float>(id);
      call.batch.rows.push_back(scores);
    }
    const whole_list last_three = list_of(ids_from(length - 3, 3), length);
    check_ids(call, 4, {last_three, last_three, list_of({}, 0), list_of({}, 0)});
  }
}

TEST_CASE("a list that is longer than its capacity keeps the best, and its count shows that") {
  const select_case call{{.rows = {{1, 5, -1, 7, 3, 9}}, .chain = {above(0)}}};
  stored_case stored(under_test(), call.batch);
  const auto listed = stored.memory.filled<int>(2, unwritten);
  const auto count = stored.memory.filled<int>(1, unwritten);
  select(stored, call, {.ids = lk::rows(listed, 1, 2), .counts = count});
  CHECK(stored.memory.read(listed) == std::vector{3, 5});
  CHECK(stored.memory.read(count)[0] == 5);
  select(stored, call, {.ids = lk::rows(listed, 1, 2), .counts = count, .order = lk::index_order::by_rank});
  CHECK(stored.memory.read(listed) == std::vector{5, 3});
  CHECK(stored.memory.read(count)[0] == 5);
}

TEST_CASE("pages turn positions into slots, and a missing page into -1") {
  const select_case call{{.rows = {{1, 1, 1, 1, 1, 1, 1}}, .chain = {top_k(0)}}};
  stored_case stored(under_test(), call.batch);
  const auto listed = stored.memory.filled<int>(8, unwritten);
  const auto pages = stored.memory.copy_of<int>({7, -1, 0});
  select(stored, call, {.ids = lk::rows(listed, 1, 8), .pages = {lk::rows(pages, 1, 3), 2}});
  CHECK(stored.memory.read(listed) == std::vector{14, 15, -1, -1, 0, 1, -1, -1});
}

TEST_CASE("a pool leaves out padding rows and dead columns, and its sum stays finite") {
  select_case call{{.rows = {{1, -2, -INFINITY, 3e38f, INFINITY}, {2, -1, NAN, 3e38f, -INFINITY}, {99, 99, 99, 99, 99}},
                    .first_rows = 2}};
  call.pool = lk::pool::max;
  CHECK(whole_lists(under_test(), call)[0] ==
        whole_list{{0, 1, 3, 4}, {2, -1, 3e38f, FLT_MAX}, 5, lk::row_status::saw_nan});
  call.pool = lk::pool::relu_sum;
  CHECK(whole_lists(under_test(), call)[0] ==
        whole_list{{0, 1, 3, 4}, {3, 0, FLT_MAX, FLT_MAX}, 5, lk::row_status::saw_nan});
}

TEST_CASE("a pooled sum is rounded in one order on every place: in 64 strands, and then across them") {
  constexpr int width = 300;
  constexpr int strands = 64;
  select_case call{.batch = {}, .pool = lk::pool::relu_sum};
  dice random = dice_for(0);
  for (int row = 0; row < 200; ++row) call.batch.add_row("flat", width, random);
  std::vector<float> sums(width);
  for (int id = 0; id < width; ++id) {
    for (int strand = 0; strand < strands; ++strand) {
      float sum = 0;
      for (int row = strand; row < call.batch.count(); row += strands) sum += std::max(call.batch.rows[row][id], 0.0f);
      sums[id] += sum;
    }
  }
  CHECK(whole_lists(under_test(), call)[0].scores == sums);
}

}  // namespace llmkit_test
