// Speculative decoding: grows each sequence by as much of its draft as the target model allows, and one token more.
#pragma once

#include <cstdint>
#include <llmkit/decode/drafts/verification.hpp>

namespace llmkit {

/// How a draft was drawn: `sample` with `chain` on `logits`, which has a row for each drafted token, and any width.
template <class Chain, detail::matrix_view Logits>
struct drafter {
  Chain chain;  ///< It has no state. It may be a function that gives the chain for a position.
  Logits logits;
  rng noise = {};  ///< That of the draft's first token. Each further token had the next step.
};

template <class Chain, class Logits, class... Noise>
drafter(Chain, Logits, Noise...) -> drafter<Chain, Logits>;

struct rejection_options {
  /// Block verification, which accepts more on average. The drafts of two calls must never share their noise, not even
  /// where a token was rejected.
  bool by_block = false;
  /// For a draft model with a vocabulary of its own: the target's id for each column of its logits. No two are the
  /// same.
  detail::integer_array target_ids = {};
};

/// Each is `rows(data, batch, nodes)` or `ragged(data, offsets, most_nodes)`. Node 0 is the sequence's last token.
struct draft_tree {
  detail::id_rows tokens = {};   ///< -1 for a node that is padding.
  detail::id_rows parents = {};  ///< -1 for node 0, and an earlier node for any other.
};

/// Draws each position's token as `sample` would with `state.noise(seed)`, and appends it as `advance` would, up to the
/// first that differs from the draft. The sequences are those of plain decoding, whatever the drafts.
///
/// `drafts` is `rows(data, batch, n)`, with a shorter one padded by -1, or `ragged(data, offsets, n)`. `logits` has one
/// more row for each sequence than `drafts` has entries, one sequence after the other. `chain` is for `batch` rows; or
/// it is a function that gives the chain for a position.
template <detail::place On, class Chain, detail::matrix_view Logits>
void verify_by_matching(On&& on, const Chain& chain, const Logits& logits, const detail::id_rows& drafts,
                        const param<std::uint64_t>& seed, const decode_state& state, const draft_outputs& out) {
  detail::verification(on, chain, detail::as_batch("logits", logits), {drafts}, seed, state,
                       {out.accepted, out.next, {}, out.status})
      .by_matching();
}

/// `verify_by_matching` for a tree of drafts, with a row of `logits` for each node. It draws at node 0, and goes on to
/// the first child that holds the drawn token for as long as there is one. A row whose tree is faulty is `refused`.
template <detail::place On, class Chain, detail::matrix_view Logits>
void verify_tree(On&& on, const Chain& chain, const Logits& logits, const draft_tree& tree,
                 const param<std::uint64_t>& seed, const decode_state& state, const tree_outputs& out) {
  detail::verification(on, chain, detail::as_batch("logits", logits), {tree.tokens, tree.parents, true}, seed, state,
                       out)
      .by_matching();
}

/// Verifies by rejection sampling. The sequences have the distribution of plain decoding, and more of a draft stands
/// than by matching. A row with a token that `source` cannot have drawn is `refused`.
template <detail::place On, class Chain, detail::matrix_view Logits, class DraftChain, class DraftLogits>
void verify_by_rejection(On&& on, const Chain& chain, const Logits& logits, const detail::id_rows& drafts,
                         const drafter<DraftChain, DraftLogits>& source, const param<std::uint64_t>& seed,
                         const decode_state& state, const draft_outputs& out, const rejection_options& options = {}) {
  const auto of_draft = detail::as_batch("the drafter's logits", source.logits).scores;
  detail::verification call(on, chain, detail::as_batch("logits", logits), {drafts}, seed, state,
                            {out.accepted, out.next, {}, out.status});
  call.reads_draft_model("the drafter's logits", of_draft, options.target_ids);
  call.reads_drafter(source.chain, source.noise, of_draft.width, options.by_block);
  call.by_rejection(options.by_block, [&](const detail::node_launch& launch, const detail::draft_scratch& scratch) {
    call.template run_nodes<detail::operation::verify>(launch, source.chain, of_draft, source.noise,
                                                       detail::draft_keeping{{}, scratch.scales, scratch.scores});
    return scratch.scores;
  });
}

/// Verifies drafts that were drawn from the plain softmax of `draft_logits`, with no chain.
template <detail::place On, class Chain, detail::matrix_view Logits, detail::matrix_view DraftLogits>
void verify_by_rejection(On&& on, const Chain& chain, const Logits& logits, const detail::id_rows& drafts,
                         const DraftLogits& draft_logits, const param<std::uint64_t>& seed, const decode_state& state,
                         const draft_outputs& out, const rejection_options& options = {}) {
  const auto of_draft = detail::as_batch("draft_logits", draft_logits).scores;
  detail::verification call(on, chain, detail::as_batch("logits", logits), {drafts}, seed, state,
                            {out.accepted, out.next, {}, out.status});
  call.reads_draft_model("draft_logits", of_draft, options.target_ids);
  call.by_rejection(options.by_block, [&](const detail::node_launch& launch, const detail::draft_scratch& scratch) {
    call.template run_nodes<detail::operation::apply>(launch, llmkit::chain(), of_draft, {},
                                                      detail::draft_scaling{{}, scratch.scales});
    return of_draft;
  });
}

}  // namespace llmkit
