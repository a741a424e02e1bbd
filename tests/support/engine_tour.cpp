#include "support/engine_tour.hpp"

#include <initializer_list>
#include <string_view>
#include <utility>

#include "support/row_shapes.hpp"

namespace llmkit_test {

std::vector<test_case> engine_tour() {
  constexpr int narrow = 300;
  constexpr int splittable = 16'500;  // a GPU may share such a row among blocks
  constexpr int spilling = 262'300;   // its summaries do not fit a block's storage
  constexpr auto drop = lk::crossing::drop;

  dice random = dice_for(0);
  std::vector<test_case> tour;
  const auto add = [&](int width, std::initializer_list<std::string_view> shapes, std::vector<stage> chain,
                       layout storage = {}) {
    test_case& made =
        tour.emplace_back(test_case{.chain = std::move(chain), .seed = random.bits(), .storage = storage});
    for (const std::string_view shape : shapes) made.add_row(shape, width, random);
  };
  const auto table = [&](int rows, int width) { return matrix(rows, make_row("flat", width, random)); };

  // No cut: the draw on the wide row, and rows that are dead or padding.
  add(splittable, {"flat", "constant", "with NaN", "dead", "flat"}, {temperature(0.5f)});
  tour.back().first_rows = 4;
  add(1, {"flat"}, {});

  // Shortlists: of one, from the first bound, from a better bound, and from the exact search.
  add(splittable, {"few values"}, {temperature(0)}, {.type = dtype::f16, .offset = 1});
  add(narrow, {"flat", "mostly masked"}, {top_k(40), temperature(2), min_p(0.1f), top_p(0.8f, 3, drop)});
  add(splittable, {"peaked", "clustered", "rising", "constant", "striped"},
      {temperature(0.5f), top_k(50), top_p(0.9f)});
  add(splittable, {"clustered", "falling", "half masked"}, {top_k(128)}, {.type = dtype::bf16});

  // Mass cuts: within the first few, past them, left open for the draw, and with a floor under them.
  add(splittable, {"peaked", "clustered", "flat", "constant"}, {top_p(0.7f), temperature(2)});
  add(splittable, {"crowded", "crowded under one", "few values"}, {top_p(0.3f, 1, drop)});
  add(splittable, {"flat", "rising"}, {top_k(5000), top_p(0.5f, 700), min_p(0.01f)}, {.offset = 3});

  // Large counts and thresholds, with a `min_keep` that the tile maxima do and do not settle.
  add(splittable, {"flat", "few values", "mostly masked", "huge"}, {top_k(3000), top_k(129)});
  add(splittable, {"flat"}, {top_k(splittable - 3)});  // below the first histogram's window
  add(splittable, {"peaked", "flat", "flat"},
      {min_p(per_row<float>({0.05f, 1e-3f, 0.9f}), per_row<int>({1, 20, 300}))});

  // Users' maps that reorder, before and after cuts, and rules that read statistics.
  add(splittable, {"flat", "peaked"}, {add_table(table(2, splittable)), top_a(0.2f), fold(1), top_p(0.6f)});
  add(splittable, {"flat", "rising"}, {top_k(2000), add_table(table(2, splittable)), top_k(500), fold(3), top_k(7)});
  add(narrow, {"flat", "peaked"},
      {top_k(100), add_table(table(2, narrow)), soft_cap(200), top_a(0.01f), fold(2), near_best(3, 2)});

  add(spilling, {"peaked"}, {top_k(50), top_p(0.9f)});
  add(spilling, {"flat"}, {top_p(0.5f)}, {.type = dtype::bf16});
  return tour;
}

}  // namespace llmkit_test
