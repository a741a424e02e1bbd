// Routes that can be worked out on paper, and the presets against their models' rules.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "support/one_row.hpp"
#include "support/route_checks.hpp"

namespace llmkit_test {
namespace {

struct choice {
  ids experts;
  scores weights;
  lk::row_status status;
};

/// The same on both engines: removed entries make the row wide. They leave groups and biases to the narrow one.
choice chosen_by(const std::vector<stage>& chain, scores logits, int k, bool on_both = true) {
  const routed got = check_against_reference(under_test(), route_case{{.rows = {logits}, .chain = chain}, k});
  if (on_both) {
    logits.resize(2000, -inf);
    const routed wide = check_against_reference(under_test(), route_case{{.rows = {logits}, .chain = chain}, k});
    CHECK(wide.ids == got.ids);
  }
  return {{got.ids[0].begin(), got.ids[0].end()}, got.weights[0], got.status[0]};
}

std::vector<stage> biased(const scores& values, int k, lk::group_choice groups = {}) {
  return {start_choice(), bias(values), best_groups(groups), top_k(k), end_choice()};
}

}  // namespace

TEST_CASE("the gates have their values") {
  const float three = std::log(3.0f);
  CHECK(are_close(left_by({sigmoid()}, {0, three, -three, -inf, 200, -200}), {0.5f, 0.75f, 0.25f, -inf, 1, 0}));
  CHECK(are_close(left_by({softmax()}, {0, three, -inf}), {0.25f, 0.75f, -inf}));
  CHECK(
      are_close(left_by({sqrt_softplus()}, {std::log(std::expm1(4.0f)), 400, 0}), {2, 20, std::sqrt(std::log(2.0f))}));
  CHECK(are_close(left_by({normalize(), scale(2)}, {1, 3, -inf, 0}), {0.5f, 1.5f, -inf, 0}));
  CHECK(are_close(left_by({normalize(4)}, {1, 3}), {0.125f, 0.375f}));
  CHECK(left_by({normalize(0)}, {0, 0}) == scores{0, 0});
}

TEST_CASE("a sum below its floor is not raised to 1, and each expert may have a factor") {
  CHECK(are_close(left_by({clamped_normalize(2)}, {1, 3, -inf, 0}), {0.25f, 0.75f, -inf, 0}));
  CHECK(are_close(left_by({clamped_normalize(8)}, {1, 3}), {0.125f, 0.375f}));
  CHECK(left_by({clamped_normalize(0)}, {0, 0}) == scores{0, 0});
  CHECK(left_by({scale_each(scores{2, 0, -1, 0})}, {3, 5, 7, -inf}) == scores{6, 0, -7, -inf});
}

TEST_CASE("the sparse mixer weighs each of the best two against its close rivals alone") {
  const auto share = [](float depth) { return 1 / (1 + std::exp(-depth)); };
  const choice apart = chosen_by({sparse_mixer()}, {1, 3, 2, 0}, 2);
  CHECK(apart.experts == ids{1, 2});
  CHECK(apart.weights == scores{1, 1});

  // 98 lies just on the edge for 100, and 97 is a rival of 98 alone.
  CHECK(are_close(left_by({sparse_mixer()}, {97, 100, 50, 98}), {-inf, share(2), -inf, share(1)}));
  CHECK(are_close(left_by({sparse_mixer()}, {-100, -98, -103}), {1, share(2), -inf}));
  CHECK(are_close(left_by({sparse_mixer()}, {0, -1e-3f, 0, 0}), {1.0f / 3, -inf, 0.5f, -inf}));

  const choice alone = chosen_by({sparse_mixer()}, {-inf, -inf, -5}, 2);
  CHECK(alone.experts == ids{2, 0});
  CHECK(alone.weights == scores{1, 0});
}

TEST_CASE("the bias chooses and orders the experts, and never reaches their weights") {
  const choice got = chosen_by(biased({0, 0, 1, 0.5f}, 2), {0.9f, 0.8f, 0.1f, 0.5f}, 2, false);
  CHECK(got.experts == ids{2, 3});
  CHECK(got.weights == scores{0.1f, 0.5f});
}

TEST_CASE("a group counts by the sum of its best") {
  const scores row{9, 0, 0, 5, 5, 0, 4, 4, 4};
  CHECK(kept_by({best_groups({3, 1, 1})}, row) == ids{0, 1, 2});
  CHECK(kept_by({best_groups({3, 1, 2})}, row) == ids{3, 4, 5});
  CHECK(kept_by({best_groups({3, 1, 3})}, row) == ids{6, 7, 8});
  CHECK(chosen_by({best_groups({3, 2, 2})}, row, 3, false).experts == ids{0, 3, 4});
}

TEST_CASE("of two groups as good the lower stays, and one with no live expert comes last") {
  CHECK(chosen_by({best_groups({3, 1})}, {0, 1, 2, 2, 3, 1}, 2, false).experts == ids{2, 3});
  CHECK(chosen_by({best_groups({2, 1})}, {-inf, -inf, -3e38f, -3e38f}, 2, false).experts == ids{2, 3});
  CHECK(chosen_by({best_groups({2, 1})}, {-1, -1, -1.5f, -inf}, 1, false).experts == ids{2});
}

TEST_CASE("negative biased scores lose to the zeros of rejected groups only with zero_rejected") {
  const scores row{0.5f, 0.25f, 0.125f, 0.125f};
  const scores below_zero{-1, -1, -1, -1};
  CHECK(chosen_by(biased(below_zero, 2, {2, 1}), row, 2, false).experts == ids{0, 1});
  const choice zeroed = chosen_by(biased(below_zero, 2, {2, 1, 2, true}), row, 2, false);
  CHECK(zeroed.experts == ids{2, 3});
  CHECK(zeroed.weights == scores{0.125f, 0.125f});
}

TEST_CASE("with k above the live experts, the lowest unused ids follow with weight 0") {
  const choice got = chosen_by({softmax(), top_k(4), normalize()}, {-inf, 0, NAN, -inf, -inf, 0}, 4);
  CHECK(got.experts == ids{1, 5, 0, 2});
  CHECK(got.weights == scores{0.5f, 0.5f, 0, 0});
  CHECK(got.status == lk::row_status::saw_nan);
}

TEST_CASE("a row of NaN is dead, and has ids that are safe to index with") {
  const choice got = chosen_by({sigmoid(), top_k(3), normalize(), scale(2)}, scores(8, NAN), 3);
  CHECK(got.experts == first(3));
  CHECK(got.weights == scores(3, 0));
  CHECK(got.status == (lk::row_status::dead | lk::row_status::saw_nan));
}

TEST_CASE("a NaN in the bias removes its expert alone, in whichever lane it lies") {
  for (const int width : {40, 64, 256}) {
    for (const int spoilt : {0, 31, 32, width - 1}) {
      scores values(width, 0);
      values[spoilt] = NAN;
      values[7] = 1;
      const choice got = chosen_by(biased(values, 1), scores(width, 0.5f), 1, false);
      CHECK(got.experts == ids{7});
      CHECK(got.status == lk::row_status::ok);
    }
  }
}

TEST_CASE("where a gate saturates, the lower id comes first") {
  CHECK(chosen_by({sigmoid(), top_k(2)}, {0, 50, 60, 70}, 2).experts == ids{1, 2});
}

TEST_CASE("pick takes a list's experts in its order, with their own weights") {
  const choice got = chosen_by({start_choice(), pick({3, 0, 2}), end_choice()}, {1, 9, 5, 2}, 3);
  CHECK(got.experts == ids{3, 0, 2});
  CHECK(got.weights == scores{2, 1, 5});
}

TEST_CASE("route takes no tokens, and needs no weights") {
  arena memory(under_test());
  const auto logits = memory.copy_of<float>({1, 3, 2});
  const auto chosen = memory.filled(2, unwritten);
  under_test().route(dynamic_chain(lk::top_k(2)), {lk::rows(logits, 0, 3)}, {.ids = lk::rows(chosen, 0, 2)});
  CHECK(memory.read(chosen) == ids{unwritten, unwritten});
  under_test().route(dynamic_chain(lk::top_k(2)), {lk::rows(logits, 1, 3)}, {.ids = lk::rows(chosen, 1, 2)});
  CHECK(memory.read(chosen) == ids{1, 2});
}

TEST_CASE("each preset routes as its model's code does") {
  namespace routers = lk::routers;
  constexpr int tokens = 40;
  dice random = dice_for(0);
  arena memory(under_test());
  scores values(384);
  for (float& value : values) value = static_cast<float>(0.2 * random.normal() - 0.8);
  const float* correction = memory.copy_of(values).data();

  const auto check_preset = [&](const dynamic_chain& preset, int experts, int k, const std::vector<stage>& rule) {
    route_case call{{.rows = matrix(tokens, scores(experts)), .chain = rule}, k};
    for (scores& row : call.batch.rows) std::ranges::generate(row, [&] { return random.normal(); });
    const routed right = check_against_reference(under_test(), call);
    stored_case stored(under_test(), call.batch);
    stored.chain = preset;
    const routed got = route(stored, k);
    INFO(call.batch);
    CHECK(got.ids == right.ids);
    CHECK(std::ranges::equal(got.weights, right.weights, are_close));
  };
  const auto with_bias = [&](const stage& gate, lk::group_choice groups, int k, float factor) -> std::vector<stage> {
    return {gate,     start_choice(), bias(values), best_groups(groups),
            top_k(k), end_choice(),   normalize(),  scale(factor)};
  };
  check_preset(routers::deepseek_v3(correction), 256, 8, with_bias(sigmoid(), {8, 4, 2}, 8, 2.5f));
  check_preset(routers::deepseek_v3(correction, {.zero_rejected = true}), 256, 8,
               with_bias(sigmoid(), {8, 4, 2, true}, 8, 2.5f));
  check_preset(routers::deepseek_v2(), 160, 6, {softmax(), best_groups({8, 3, 1}), top_k(6), scale(16)});
  check_preset(routers::deepseek_v4(correction), 256, 6, with_bias(sqrt_softplus(), {}, 6, 1.5f));
  check_preset(routers::kimi_k2(correction), 384, 8, with_bias(sigmoid(), {}, 8, 2.827f));
  check_preset(routers::glm_4_5(correction), 160, 8, with_bias(sigmoid(), {}, 8, 2.5f));
  check_preset(routers::qwen3_moe(), 128, 8, {softmax(), top_k(8), normalize()});
  check_preset(routers::mixtral(), 8, 2, {softmax(), top_k(2), normalize()});
  check_preset(routers::gpt_oss(), 32, 4, {top_k(4), softmax()});
  check_preset(routers::llama4(), 16, 1, {top_k(1), sigmoid()});
  check_preset(routers::gemma4(correction), 128, 8,
               {softmax(), start_choice(), top_k(8), end_choice(), normalize(), scale_each(values)});
  check_preset(routers::ernie_4_5(correction), 64, 6,
               {softmax(), start_choice(), bias(values), top_k(6), end_choice(), clamped_normalize(1e-12f)});
  check_preset(routers::phimoe(), 16, 2, {sparse_mixer(0.01f)});

  std::vector<int> token_ids(tokens);
  std::ranges::generate(token_ids, [&] { return random.below(3); });  // 2 lies outside the table
  const auto table = id_table::by_row({{9, 200, 4, 77, 0, 255}, {1, 2, 3, 6, 5, 4}}, token_ids);
  check_preset(routers::deepseek_v4_by_table(table.store(memory)), 256, 6,
               {sqrt_softplus(), start_choice(), pick(table), top_k(6), end_choice(), normalize(), scale(1.5f)});
}

}  // namespace llmkit_test
