// `gather_rows` and `combine_rows`.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

/// Places for a few tokens: distinct rows, and some that name none.
struct shuffle {
  explicit shuffle(dice& random)
      : tokens(random.one_of({1, 2, 9})),
        k(random.one_of({1, 2, 4, 5, 8, 11})),
        width(random.one_of({1, 7, 8, 16, 48, 1024, 1040, 2049})),
        rows(tokens * k + 3),
        places(rows),
        is_wide(random.chance(0.5)) {
    std::iota(places.begin(), places.end(), 0);
    random.shuffle(places);
    places.resize(rows - 3);
    for (std::int64_t& place : places) {
      if (random.chance(0.15))
        place = random.one_of<std::int64_t>({-1, rows, INT32_MIN, is_wide ? 1LL << 32 : INT32_MAX});
    }
  }

  [[nodiscard]] any_id_matrix stored(arena& memory) const {
    return stored_ids(memory, places, is_wide).visit([&](auto ids) -> any_id_matrix {
      return lk::rows(ids, tokens, k);
    });
  }

  [[nodiscard]] bool has_row(int slot) const { return places[slot] >= 0 && places[slot] < rows; }

  int tokens;
  int k;
  int width;
  int rows;
  std::vector<std::int64_t> places;
  bool is_wide;
};

layout random_layout(dtype type, dice& random) {
  return {type, random.one_of({0, 0, 0, 1, 16}), random.one_of({0, 0, 0, 1, 16})};
}

template <class T>
void check_gather(dice& random) {
  const shuffle plan(random);
  const layout to = random_layout(dtype::f32, random);
  const int stride = plan.width + to.gap;
  std::vector<T> by_token(std::size_t{1} * plan.tokens * plan.width);
  for (T& value : by_token) value = static_cast<T>(random.below(250) + std::int64_t{1});
  std::vector<T> right(to.offset + std::size_t{1} * plan.rows * stride, static_cast<T>(0));

  arena memory(under_test());
  const std::span<T> out = memory.copy_of(right);
  under_test().call(gather_call<T>{lk::rows(memory.copy_of(by_token), plan.tokens, plan.width), plan.stored(memory),
                                   lk::rows(out.subspan(to.offset), plan.rows, plan.width, stride)});
  for (int slot = 0; slot < plan.tokens * plan.k; ++slot) {
    if (!plan.has_row(slot)) continue;
    std::copy_n(&by_token[slot / plan.k * plan.width], plan.width, &right[to.offset + plan.places[slot] * stride]);
  }
  CHECK(std::ranges::equal(memory.read(out), right,
                           [](T a, T b) { return static_cast<float>(a) == static_cast<float>(b); }));
}

matrix combined(const matrix& by_expert, const any_id_matrix& places, const matrix& weights, layout from = {},
                layout to = {}) {
  arena memory(under_test());
  const stored_matrix out(memory, matrix(weights.size(), std::vector<float>(by_expert[0].size(), unwritten)), to);
  under_test().call(combine_call{stored_matrix(memory, by_expert, from).view(), places,
                                 std::get<lk::row_span<float>>(stored_matrix(memory, weights, {.gap = 1}).view()),
                                 out.view()});
  return out.read();
}

}  // namespace

TEST_CASE("gather_rows copies each token to its places, and touches nothing else") {
  for (int number = 0; number < 40; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    check_gather<std::uint8_t>(random);
    check_gather<__half>(random);
    check_gather<float>(random);
    check_gather<std::int64_t>(random);
  }
}

TEST_CASE("combine_rows adds each token's weighted rows in float32, and rounds once") {
  for (int number = 0; number < 150; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const shuffle plan(random);
    const layout from = random_layout(random.one_of({dtype::f32, dtype::f16, dtype::bf16}), random);
    const layout to = random_layout(random.one_of({dtype::f32, from.type}), random);

    // Products with these weights are exact, so a fused sum has the same bits. What is not named is NaN.
    matrix by_expert(plan.rows, std::vector<float>(plan.width, NAN));
    matrix weights(plan.tokens, std::vector<float>(plan.k, NAN));
    matrix right(plan.tokens, std::vector<float>(plan.width));
    for (int slot = 0; slot < plan.tokens * plan.k; ++slot) {
      if (!plan.has_row(slot)) continue;
      const auto& row = by_expert[plan.places[slot]] = make_row("flat", plan.width, random, from.type);
      const float weight = weights[slot / plan.k][slot % plan.k] = random.one_of({0.0f, 0x1p-12f, 0.25f, -1.0f, 2.0f});
      for (int i = 0; i < plan.width; ++i) right[slot / plan.k][i] += weight * row[i];
    }
    for (auto& row : right) std::ranges::transform(row, row.begin(), [&](float sum) { return round_to(to.type, sum); });
    arena memory(under_test());
    CHECK(difference(combined(by_expert, plan.stored(memory), weights, from, to), right) == "");
  }
}

TEST_CASE("combine_rows adds in the order of the choices") {
  arena memory(under_test());
  const auto places = lk::rows(memory.copy_of<int>({0, 1, 2, 0, 2, 1}), 2, 3);
  CHECK(combined({{1e9f}, {1}, {-1e9f}}, places, matrix(2, {1, 1, 1})) == matrix{{0}, {1}});
}

TEST_CASE("moving rows takes no tokens, and refuses shapes that do not fit") {
  arena memory(under_test());
  const auto in = memory.filled(100, 1.0f);
  const auto weights = memory.filled(100, 1.0f);
  const auto out = memory.filled<float>(100, unwritten);
  const auto places = lk::rows(memory.filled(6, 0), 3, 2);
  const auto none = lk::rows(std::span<int>(), 0, 2);
  backend& on = under_test();
  on.call(gather_call<float>{lk::rows(in, 0, 4), none, lk::rows(out, 6, 4)});
  on.call(combine_call{lk::rows(in, 6, 4), none, lk::rows(weights, 0, 2), lk::rows(out, 0, 4)});
  CHECK_REFUSED("places has 3 rows; it must have 2",
                on.call(gather_call<float>{lk::rows(in, 2, 4), places, lk::rows(out, 6, 4)}));
  CHECK_REFUSED("output has width 5; it must have 4",
                on.call(gather_call<float>{lk::rows(in, 3, 4), places, lk::rows(out, 6, 5)}));
  CHECK_REFUSED("overlap", on.call(gather_call<float>{lk::rows(out, 3, 4), places, lk::rows(out, 6, 4)}));
  CHECK_REFUSED("weights has 3 rows of width 3; it must have 3 of width 2",
                on.call(combine_call{lk::rows(in, 6, 4), places, lk::rows(weights, 3, 3), lk::rows(out, 3, 4)}));
  CHECK_REFUSED("overlap", on.call(combine_call{lk::rows(in, 6, 4), places, lk::rows(out, 3, 2), lk::rows(out, 3, 4)}));
  CHECK(memory.read(out) == std::vector<float>(100, unwritten));
}

}  // namespace llmkit_test
