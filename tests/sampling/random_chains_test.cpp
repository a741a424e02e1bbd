// Chains of built-in stages against the reference.
#include <doctest/doctest.h>

#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"
#include "support/random_cases.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

TEST_CASE("random chains on random rows match the reference") {
  const tally count = check_random_cases(under_test(), 1000, random_case);
  CHECK(count.decided_share() > 0.9);  // or the reference would allow too much to be a test
}

TEST_CASE("random chains of every stage in any order match the reference") {
  const tally count = check_random_cases(under_test(), 2000, random_case_with_every_stage);
  CHECK(count.decided_share() > 0.85);
}

TEST_CASE("chains of the greatest length, of stages that touch ids, match the reference") {
  for (int number = 0; number < 20; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch(random, 3000);
    chooser any(call, random);
    while (std::ssize(call.chain) < lk::max_stages) {
      const history past = any.past();
      const id_table few = any.ids(20);
      call.chain.push_back(random.one_of({presence_penalty(0.25f, past), frequency_penalty(0.125f, past, {3, 16}),
                                          no_repeat_ngram(3, past), ban(few), logit_bias(few, any.biases(20)),
                                          top_k(2900 - 50 * static_cast<int>(call.chain.size()))}));
    }
    check_against_reference(under_test(), call);
  }
}

TEST_CASE("chains of the greatest length match the reference") {
  for (int number = 0; number < 30; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch(random, 3000);
    // Random cuts would soon leave one entry, and hide the stages after them.
    for (int position = 0; position < lk::max_stages - 2; ++position) {
      const float t = position % 2 == 0 ? 2 : 0.5f;
      call.chain.push_back(random.one_of({temperature(t), top_k(2900 - 97 * position), top_p(0.99f), min_p(1e-5f)}));
    }
    add_random_stages(call, 2, random);
    check_against_reference(under_test(), call);
  }
}

TEST_CASE("each shape of row meets each kind of cut") {
  const std::vector<stage> cuts{temperature(1),
                                temperature(0),
                                top_k(50),
                                top_k(128),
                                top_k(129),
                                top_k(5000),
                                top_p(0.05f),
                                top_p(0.9f, 1, lk::crossing::drop),
                                min_p(0.02f),
                                min_p(0.9f, 200),
                                typical(0.6f),
                                typical(0.01f, 100),
                                epsilon_cutoff(3e-4f),
                                eta_cutoff(1e-3f),
                                top_n_sigma(1.5f),
                                xtc(1e-3f, 1),
                                dynamic_temperature(1, 0.5f)};
  dice random = dice_for(0);
  for (const dtype type : {dtype::f32, dtype::f16, dtype::bf16}) {
    test_case call{.storage = {.type = type}};
    for (const auto shape : row_shapes()) call.add_row(shape, 17'001, random);
    for (const stage& cut : cuts) {
      call.chain = {cut};
      check_against_reference(under_test(), call);
    }
  }
}

// Fast math reads them as zero, and so turns a row of distinct scores into one of ties.
TEST_CASE("subnormal scores are ranked consistently") {
  for (int number = 0; number < 60; ++number) {
    dice random = dice_for(number);
    test_case call{.storage = {.type = random.one_of({dtype::f32, dtype::bf16})}};
    call.add_row("subnormal", random_width(random), random);
    add_random_stages(call, 2, random);
    check_against_reference(under_test(), call);
  }
}

TEST_CASE("every k is exact") {
  constexpr int width = 300;
  std::vector<int> every_k(width + 3);
  std::iota(every_k.begin(), every_k.end(), -1);
  dice random = dice_for(0);
  for (const auto* shape : {"flat", "few values", "half masked", "rising"}) {
    tally count;
    const matrix rows(every_k.size(), make_row(shape, width, random));
    check_against_reference(under_test(), {.rows = rows, .chain = {top_k(per_row(every_k))}, .shapes = shape}, &count);
    CHECK(count.decided == count.rows);
  }
}

TEST_CASE("every p is exact, under both crossing rules and any min_keep") {
  std::vector<float> every_p;
  for (int i = 0; i <= 101; ++i) every_p.push_back(static_cast<float>(i) / 101);
  dice random = dice_for(0);
  tally count;
  for (const auto* shape : {"flat", "peaked", "few values"}) {
    test_case call{.rows = matrix(every_p.size(), make_row(shape, 1500, random)), .shapes = shape};
    for (const int min_keep : {1, 7, 200}) {
      for (const stage& cut : {top_p(per_row(every_p), min_keep), top_p(per_row(every_p), min_keep, lk::crossing::drop),
                               min_p(per_row(every_p), min_keep)}) {
        call.chain = {cut};
        check_against_reference(under_test(), call, &count);
      }
    }
  }
  CHECK(count.decided_share() > 0.95);
}

}  // namespace llmkit_test
