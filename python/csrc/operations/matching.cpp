// `verify_by_matching`, and `verify_tree`, which is the same with parents.
#include <algorithm>

#include "functions.hpp"
#include "operations/drafts.hpp"

namespace llmkit_torch {

void verify_by_matching(call& own) {
  const auto [logits, chain, drafts, parents, seed] = own.reads("logits", "chain", "drafts", "parents", "seed");
  const auto [state, accepted, next, status, path] = own.writes("state", "accepted", "next", "status", "path");
  verifier_call given(logits, chain, drafts, seed, state);
  const bool is_tree = parents.given();
  const lk::draft_tree tree{given.drafts, is_tree ? id_rows_of(parents) : lk::detail::id_rows()};
  const lk::tree_outputs out{result(accepted), result(next), result(path), result(status)};
  const lk::draft_sizes sizes{.batch = given.drafts.count,
                              .nodes = std::max(given.drafts.width + (is_tree ? 0 : 1), 1),
                              .width = given.logits.width()};
  given.run(own, sizes, [&](auto& on, const auto& stages, const auto& view) {
    if (is_tree) return lk::verify_tree(on, stages, view, tree, given.seed, given.state, out);
    lk::verify_by_matching(on, stages, view, given.drafts, given.seed, given.state,
                           {out.accepted, out.next, out.status});
  });
}

}  // namespace llmkit_torch
