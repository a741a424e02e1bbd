// `verify_by_rejection`.
#include <algorithm>

#include "functions.hpp"
#include "operations/drafts.hpp"

namespace llmkit_torch {

void verify_by_rejection(call& own) {
  const auto [logits, chain, drafts, seed, draft_logits, draft_chain, draft_noise, by_block, target_ids] = own.reads(
      "logits", "chain", "drafts", "seed", "draft_logits", "draft_chain", "draft_noise", "by_block", "target_ids");
  const auto [state, accepted, next, status] = own.writes("state", "accepted", "next", "status");
  verifier_call given(logits, chain, drafts, seed, state);
  tensor of_draft = matrix_of(draft_logits);
  const lk::draft_outputs out{result(accepted), result(next), result(status)};
  lk::rejection_options options{.by_block = by_block.flag()};
  if (target_ids.given()) static_cast<lk::detail::input_array&>(options.target_ids) = integers_of(target_ids);
  const lk::draft_sizes sizes{.batch = given.drafts.count,
                              .nodes = given.drafts.width + 1,
                              .width = std::max(given.logits.width(), of_draft.width()),
                              .by_block = options.by_block};

  const auto verify = [&](const auto& source, const auto&... drawn_with) {
    const auto work = [&](auto& on, const auto& stages, const auto& view) {
      lk::verify_by_rejection(on, stages, view, given.drafts, source, given.seed, given.state, out, options);
    };
    given.run(own, sizes, work, drawn_with...);
  };
  if (!draft_chain.given()) return of_draft.with_scores(verify);
  const bound_chain drawn_with(draft_chain, given.drafts.count);
  const lk::dynamic_chain& stages = drawn_with.plain("a Drafter");
  const lk::rng noise = noise_of(draft_noise, given.drafts.count);
  of_draft.with_scores([&](const auto& view) { verify(lk::drafter{stages, view, noise}, stages); });
}

}  // namespace llmkit_torch
