// Chains with stages of a user's own, against the reference.
#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

#include "support/checks.hpp"
#include "support/chooser.hpp"
#include "support/one_row.hpp"
#include "support/random_cases.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

TEST_CASE("random chains with users' stages match the reference") {
  const tally count = check_random_cases(under_test(), 800, random_case_with_users_stages);
  CHECK(count.decided_share() > 0.8);
}

TEST_CASE("each user's stage works before and after cuts, on wide rows and on shortlists") {
  constexpr int width = 2500;
  dice random = dice_for(0);
  test_case call;
  for (const auto* shape : {"flat", "peaked", "few values"}) call.add_row(shape, width, random);
  const matrix table(call.count(), make_row("half masked", width, random));
  const std::vector<stage> cuts{top_k(0), top_k(40), top_k(700), top_p(0.8f), min_p(0.01f)};

  const auto tokens = periodic_text(900, 400, 0.01, random, [&] { return random.below(width); });

  for (const stage& own : {add_table(table), soft_cap(30), top_a(0.2f), favour(tokens, 0.5f),
                           own_mask(std::vector<std::uint32_t>(70, 0x0f0f'1234)), fold(1), centre_on_mean(),
                           remove_below(0.5f), echo({tokens}), observe(call.count()), near_best(3, 2)}) {
    for (const stage& before : cuts) {
      for (const stage& after : cuts) {
        call.chain = {before, temperature(0.5f), own, after};
        check_against_reference(under_test(), call);
      }
    }
  }
}

TEST_CASE("a row that a user's map empties stays empty through a cut and a later bias") {
  dice random = dice_for(0);
  const scores row = make_row("flat", 5000, random);
  for (const stage& cut : {top_p(0.8f), top_k(40), top_k(700), min_p(0.1f)}) {
    CHECK(kept_by({remove_below(1e9f), cut, logit_bias({3, 4000}, {1, 2})}, row).empty());
  }
}

TEST_CASE("users' stages that are off change no bit") {
  for (int number = 0; number < 30; ++number) {
    dice random = dice_for(number);
    test_case call;
    call.add_row(random.one_of({"flat", "peaked", "with NaN"}), 5000, random);
    add_random_stages(call, 2, random);
    const results without = run(under_test(), call);
    call.chain.insert(call.chain.begin() + random.below(3),
                      {add_table(call.rows, 0), soft_cap(1, 0), top_a(1, 0), favour(id_table::by_row({{1}}, {-1}), 1),
                       own_mask(mask_table::by_row({{0}}, {1})), fold(per_row<float>({1}, {-1})), centre_on_mean(0)});
    INFO(call);
    CHECK(difference(run(under_test(), call), without) == "");
  }
}

}  // namespace llmkit_test
