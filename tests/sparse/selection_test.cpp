// `select` with any chain.
#include <doctest/doctest.h>

#include <vector>

#include "support/checks.hpp"
#include "support/random_cases.hpp"
#include "support/random_selections.hpp"

namespace llmkit_test {

TEST_CASE("the tour of select matches the reference") {
  dice random = dice_for(0);
  for (const select_case& call : selection_tour()) check_selection(under_test(), call, random, 6);
}

TEST_CASE("random selections match the reference, in every form") {
  for (int number = 0; number < 600; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    check_selection(under_test(), random_selection(random, width), random);
  }
}

TEST_CASE("the wide engine lists what counting does") {
  for (int number = 0; number < 150; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    select_case call = random_counted_selection(random, width);
    INFO(call);
    const bool by_rank = random.chance(0.5);
    const std::vector<whole_list> counted = whole_lists(under_test(), call, by_rank);
    call.batch.chain.push_back(top_p(1));
    CHECK(whole_lists(under_test(), call, by_rank) == counted);
  }
}

TEST_CASE("a window that groups do not fit is refused, and has no complement either") {
  const select_case call{{.rows = matrix(2, {1, 2, 3, 4, 5, 6, 7, 8})}, {0, 0}, {8, 7}};
  stored_case stored(under_test(), call.batch);
  stored.chain = dynamic_chain(lk::top_groups({2, 1}));
  const stored_indices out(stored.memory, 2, {.capacity = 8, .complement = 8, .mask_words = 1});
  select(stored, call, out.outputs());
  CHECK(out.fault({list_of({4, 5, 6, 7}, 8), {.status = lk::row_status::dead | lk::row_status::refused}}) == "");
}

TEST_CASE("a static chain on bfloat16 lists what the dynamic one does on floats") {
  for (int number = 0; number < 40; ++number) {
    dice random = dice_for(number);
    const int width = random_selection_width(random);
    const select_case call{random_batch_of(dtype::bf16, random, width)};
    INFO(call, "; case ", number);
    stored_case stored(under_test(), call.batch);
    const classic_chain chain =
        lk::temperature(2) | lk::top_k(1 + random.below(width)) | lk::top_p(1) | lk::min_p(0.01f);
    stored.chain = chain;
    const std::vector<whole_list> of_static = whole_lists(stored, call);
    stored.chain = dynamic_chain(chain);
    CHECK(whole_lists(stored, call) == of_static);
  }
}

}  // namespace llmkit_test
