// Mistakes in the arguments of sparse indexing are named, and nothing is written.
#include <doctest/doctest.h>

#include <cstdint>
#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

struct index_fixture {
  arena memory{under_test()};
  std::span<float> scores = memory.filled(200, 1.0f);
  std::span<int> words = memory.filled(64, unwritten);
  std::span<int> others = memory.filled(64, 0);
  lk::row_span<int> listed = lk::rows(words, 2, 4);

  ~index_fixture() { CHECK(memory.read(words) == std::vector(64, unwritten)); }

  void select(const lk::index_outputs& out, const any_source& source = {}) const {
    under_test().select(dynamic_chain(lk::top_k(4)), {lk::rows(scores, 2, 100)}, out, source);
  }
};

}  // namespace

TEST_CASE_FIXTURE(index_fixture, "outputs that do not fit are refused") {
  const auto floats = memory.filled(64, 0.0f);
  CHECK_REFUSED("there is no output", select({}));
  CHECK_REFUSED("ids has size 1; it must hold 2", select({.ids = lk::rows(words, 1, 4)}));
  CHECK_REFUSED("ids is null", select({.ids = lk::rows(static_cast<int*>(nullptr), 2, 4)}));
  CHECK_REFUSED("counts has size 1", select({.ids = listed, .counts = others.first(1)}));
  CHECK_REFUSED("scores has width 5; it must have 4", select({.ids = listed, .scores = lk::rows(floats, 2, 5)}));
  CHECK_REFUSED("scores needs ids or pairs", select({.scores = lk::rows(floats, 2, 4)}));
  CHECK_REFUSED("pairs has width 3", select({.pairs = lk::rows(words, 8, 3)}));
  CHECK_REFUSED("pairs has 7 rows", select({.pairs = lk::rows(words, 7, 2)}));
  CHECK_REFUSED("pairs has size 6; it must hold 8", select({.ids = listed, .pairs = lk::rows(others, 6, 2)}));
  CHECK_REFUSED("mask has 3 words a row; for 100 ids it must have 4", select({.mask = lk::rows(words, 2, 3)}));
  CHECK_REFUSED("mask has 64-bit words", select({.mask = lk::rows(memory.filled<std::int64_t>(8, 0), 2, 4)}));
  CHECK_REFUSED("complement overlaps ids", select({.ids = listed, .complement = lk::rows(words.subspan(7), 2, 4)}));
  CHECK_REFUSED("scores overlaps the input", select({.ids = listed, .scores = lk::rows(scores, 2, 4)}));
}

TEST_CASE_FIXTURE(index_fixture, "pages and windows that do not fit are refused") {
  CHECK_REFUSED("pages: size is 0", select({.ids = listed, .pages = {lk::rows(others, 2, 4), 0}}));
  CHECK_REFUSED("pages: size is -1", select({.ids = listed, .pages = {lk::rows(others, 2, 4), -1}}));
  CHECK_REFUSED("but no table", select({.ids = listed, .pages = {.size = 16}}));
  CHECK_REFUSED("pages: table has size 1", select({.ids = listed, .pages = {lk::rows(others, 1, 4), 16}}));
  CHECK_REFUSED("windows: starts has size 1", select({.ids = listed}, window_call{lk::per_row(others.first(1)), 5}));
  CHECK_REFUSED("windows: lengths has size 1", select({.ids = listed}, window_call{0, lk::per_row(others.first(1))}));
}

TEST_CASE_FIXTURE(index_fixture, "subsets that cannot be drawn are refused") {
  const auto draw = [&](const lk::subset_shape& shape, const lk::index_outputs& out) {
    under_test().call(subset_call{shape, {}, out});
  };
  CHECK_REFUSED("size is 4; it must be 0 to the width, 3", draw({2, 3, 4}, {.ids = listed}));
  CHECK_REFUSED("size is -1", draw({2, 3, -1}, {.ids = listed}));
  CHECK_REFUSED("has width 0", draw({2, 0, 0}, {.ids = listed}));
  CHECK_REFUSED("has width 4194305", draw({2, lk::max_width + 1, 4}, {.ids = listed}));
  CHECK_REFUSED("no order by rank", draw({2, 9, 4}, {.ids = listed, .order = lk::index_order::by_rank}));
  CHECK_REFUSED("no scores to write", draw({2, 9, 4}, {.ids = listed, .scores = lk::rows(scores, 2, 4)}));
}

TEST_CASE_FIXTURE(index_fixture, "indices that cannot be converted are refused") {
  CHECK_REFUSED("from_ids has width 0", lk::from_ids(listed, 0));
  CHECK_REFUSED("pairs has width 4; it must be 2", lk::from_pairs(listed, 2, 9));
  CHECK_REFUSED("for 129 ids it must have 5", lk::from_mask(listed, 129));
  CHECK_REFUSED("ids overlaps the input", under_test().call(convert_call{lk::from_ids(listed, 9), {.ids = listed}}));
}

TEST_CASE_FIXTURE(index_fixture, "a batch of no rows writes nothing") {
  under_test().select(dynamic_chain(lk::top_k(4)), {lk::rows(scores, 0, 100)}, {.ids = listed});
  under_test().select(dynamic_chain(lk::top_p(0.5f)), {lk::rows(scores, 0, 100)}, {.ids = listed});
  under_test().call(subset_call{{0, 9, 4}, {}, {.ids = listed}});
  under_test().call(convert_call{lk::from_ids(lk::rows(others, 0, 4), 9), {.ids = listed}});
}

}  // namespace llmkit_test
