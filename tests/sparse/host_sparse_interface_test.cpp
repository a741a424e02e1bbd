// Sparse indexing as users write it, and its parts that run on the host alone.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <llmkit/sparse.hpp>
#include <vector>

#include "support/checks.hpp"
#include "support/random_cases.hpp"
#include "support/refusal.hpp"
#include "support/select_checks.hpp"

namespace llmkit_test {
namespace {

/// Keeps one more entry in each row; or, if it `lies`, a mass.
struct growing_count {
  static constexpr bool only_counts = true;
  static constexpr lk::stats needs = lk::stats::none;

  bool lies = false;

  [[nodiscard]] lk::row_cut cut(const lk::row_stats& row) const {
    return lies ? lk::keep_mass(0.5f) : lk::keep_first(row.index + 1);
  }
};

/// Notes the rows whose parameters are read.
struct watched_count {
  static constexpr bool only_counts = true;
  static constexpr lk::stats needs = lk::stats::none;

  int* reads_of_row = nullptr;

  [[nodiscard]] lk::row_cut cut(const lk::row_stats& row) const {
    ++reads_of_row[row.index];
    return lk::keep_first(1);
  }
};

static_assert(lk::detail::runs_by_counting<decltype(lk::above(0) | growing_count{})>);
static_assert(!lk::detail::runs_by_counting<decltype(lk::top_k(1) | lk::min_p(0))>);

}  // namespace

TEST_CASE("a window's bounds are arrays, numbers or parameters") {
  const std::vector<float> scores{9, 1, 2, 3, 9, 3, 2, 1};
  const std::vector<int> starts{1, 2};
  const std::array<std::int64_t, 2> lengths{2, 5};
  const auto best_of = [&](const auto& source) {
    std::vector<int> best(2);
    lk::select(lk::cpu{}, lk::top_k(1), source, {.ids = lk::rows(best, 2, 1)});
    return best;
  };
  const auto view = lk::rows(scores, 2, 4);
  CHECK(best_of(lk::windows(view, starts, lengths)) == std::vector{1, 0});
  CHECK(best_of(lk::windows(view, starts.data(), lengths.data())) == std::vector{1, 0});
  CHECK(best_of(lk::windows(view, 1)) == std::vector{2, 0});
  CHECK(best_of(lk::windows(view, 0, lk::on_device(lengths.data()))) == std::vector{0, 0});
  CHECK(best_of(lk::windows(lk::first_rows(view, starts.data()), lk::per_row(starts))) == std::vector{2, -1});
}

TEST_CASE("a user's rule can run by counting, and a broken promise refuses the row") {
  const std::vector<float> scores{1, 3, 2, 1, 3, 2};
  std::vector<int> listed(4);
  std::vector<lk::row_status> status(2);
  const lk::index_outputs out{.ids = lk::rows(listed, 2, 2), .status = status};
  lk::select(lk::cpu{}, lk::chain(growing_count{}), lk::rows(scores, 2, 3), out);
  CHECK(listed == std::vector{1, -1, 1, 2});
  lk::select(lk::cpu{}, lk::chain(growing_count{true}), lk::rows(scores, 2, 3), out);
  CHECK(listed == std::vector(4, -1));
  CHECK(status == std::vector(2, lk::row_status::dead | lk::row_status::refused));
}

TEST_CASE("no stage runs on a padding row or an empty window") {
  const std::vector<float> scores(6);
  const std::vector<int> lengths{2, 0, 2};
  const int live = 2;
  std::vector<int> reads(3);
  std::vector<int> counts(3);
  lk::select(lk::cpu{}, lk::chain(watched_count{reads.data()}),
             lk::windows(lk::first_rows(lk::rows(scores, 3, 2), &live), 0, lengths), {.counts = counts});
  CHECK(counts == std::vector{1, 0, 0});
  CHECK(reads == std::vector{1, 0, 0});
}

TEST_CASE("selections with users' stages match the reference") {
  for (int number = 0; number < 150; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_width(random);
    check_selection(under_test(), {.batch = random_case_with_users_stages(random, width), .may_reorder = true}, random);
  }
}

TEST_CASE("activations that are in memory need no reader") {
  const std::vector<float> activations{1, 0, 0, 0, 1, 0};
  CHECK(lk::measure_activation(lk::cpu{}, lk::rows(activations, 2, 3), {.batch_size = 2}).counts == std::vector{2});
}

TEST_CASE("scratch for selections is enough for any smaller batch") {
  for (const std::int64_t rows : {1, 64, 65, 1000}) {
    for (const int width : {2, 4481, 32'641, 163'841, 262'145, lk::max_width}) {
      const std::size_t bytes = lk::scratch_bytes(lk::top_k(5), rows, width);
      CHECK(bytes >= lk::scratch_bytes(lk::top_k(5), rows - 1, width));
      CHECK(bytes >= lk::scratch_bytes(lk::top_k(5), rows, width - 1));
    }
  }
}

TEST_CASE("index sizes go up in twentieths, rounded up and never above the neurons") {
  CHECK(lk::index_sizes(16'384) == std::array{1024,   2048,   3072,   4096,   4096,   5120,   6144,
                                              7168,   8192,   8192,   9216,   10'240, 11'264, 12'288,
                                              12'288, 13'312, 14'336, 15'360, 16'384, 16'384});
  CHECK(lk::index_sizes(11'008).back() == 11'008);
  CHECK(lk::index_sizes(11'008)[18] == 11'008);
  CHECK(lk::index_sizes(100, 1)[2] == 15);
  CHECK(lk::index_sizes(30, 1)[0] == 2);
  CHECK(lk::index_sizes(500, INT64_MAX)[0] == 500);
  CHECK_REFUSED("neurons is 0", lk::index_sizes(0));
  CHECK_REFUSED("multiple is 0", lk::index_sizes(100, 0));
}

}  // namespace llmkit_test
