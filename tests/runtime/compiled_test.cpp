// llmkit::compiled, which serves every dynamic chain of these tests, gives the results of the headers' kernels.
#include <doctest/doctest.h>

#include <vector>

#include "support/chain_builder.hpp"
#include "support/checks.hpp"
#include "support/perplexity_checks.hpp"
#include "support/random_cases.hpp"
#include "support/random_drafts.hpp"
#include "support/random_stages.hpp"

namespace llmkit_test {

TEST_CASE("a row's own chain runs where it stands among the others") {
  for (int number = 0; number < 150; ++number) {
    dice random = dice_for(number);
    test_case call = random_batch(random, random_width(random));
    call.storage.type = dtype::f32;
    call.top.reset();
    INFO("case ", number, ": ", call);
    stored_case stored(under_test(), call);
    chooser any(call, random);
    const auto some_stages = [&] {
      chain_builder builder;
      for (int left = random.below(4); left > 0; --left) {
        if (const stage next = random_built_in_stage(any); next.state.empty()) next.build(builder, stored.memory);
      }
      return std::get<dynamic_chain>(builder.chain(stored.memory, call.count()));
    };
    const dynamic_chain before = some_stages();
    const dynamic_chain own = some_stages();
    const dynamic_chain after = some_stages();

    stored.chain = dynamic_chain(before | own | after);
    const results expected = run(stored);
    const auto chains = lk::per_row(stored.memory.copy_of(std::vector{own}), stored.memory.filled(call.count(), 0));
    stored.chain = lk::chain(before, lk::row_chains(chains, lk::max_touches(own)), after);
    CHECK(difference(run(stored), expected) == "");
  }
}

TEST_CASE("the library's verifiers agree with those of a static chain") {
  for (int number = 0; number < 80; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    draft_case call = random_drafts(under_test(), random, number % 4 < 2 ? 30 : random_width(random));
    if (number % 2 == 1) add_draft_logits(call, random);
    call.is_dynamic = call.reads_all_history = call.has_counts = false;
    call.masks.clear();
    const verdicts expected = verify(under_test(), call);
    call.is_dynamic = true;
    CHECK(verify(under_test(), call) == expected);
  }
}

TEST_CASE("the library's perplexity is that of a static chain") {
  for (int number = 0; number < 10; ++number) {
    dice random = dice_for(number);
    perplexity_case call = random_perplexity_case(random, 3, 5, random.one_of({50, 50'257}));
    const lk::perplexity_sum expected = check_perplexity(under_test(), call);
    call.is_dynamic = true;
    CHECK(check_perplexity(under_test(), call).loss == expected.loss);
  }
}

}  // namespace llmkit_test
