// Random drafts and trees, most of which stand for a while.
#pragma once

#include "support/draft_checks.hpp"

namespace llmkit_test {

/// Its drafts are those of plain decoding, with a fault here and there.
draft_case random_drafts(backend& on, dice& random, int width);

/// Some of its trees have padding, twins that hold one token, or a parent that does not precede its child.
draft_case random_tree(backend& on, dice& random, int width, int most_nodes = lk::max_tree_nodes);

/// For block verification.
draft_case random_block(backend& on, dice& random, int width);

/// Gives the case draft logits that resemble the target's.
void add_draft_logits(draft_case& call, dice& random);

/// For a case with draft logits.
void add_drafter(draft_case& call, dice& random);

/// Keeps most columns of the draft logits, in another order. Returns the same case without a map of ids.
draft_case add_draft_vocabulary(draft_case& call, dice& random);

/// Checks one call of any verifier, and returns its rows of logits.
int check_random_verification(backend& on, dice& random);

}  // namespace llmkit_test
