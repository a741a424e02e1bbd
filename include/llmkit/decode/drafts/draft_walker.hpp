// Walks down a draft: appends the token that was drawn at a node, and goes on to the child that holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/output_table.hpp>
#include <llmkit/decode/drafts/draft_table.hpp>
#include <llmkit/decode/sequence.hpp>
#include <llmkit/kernels/shared_slots.hpp>
#include <llmkit/team/intrinsics.hpp>

namespace llmkit {

/// Arrays with an element for each sequence. Only `status` is optional.
struct draft_outputs {
  /// How many tokens of the draft joined the sequence.
  detail::id_output accepted = {};
  /// The token that joined it after those; `dead_token` if the row was dead or refused there, and -1 if the sequence
  /// had finished.
  detail::id_output next = {};
  /// The flags of the positions up to the first rejection.
  detail::output_array<row_status> status = {};
};

/// Those of `draft_outputs`, and the nodes that stand.
struct tree_outputs {
  detail::id_output accepted = {};
  detail::id_output next = {};
  /// A row for each sequence: node 0, the `accepted` nodes below it, and then -1. It is all -1 for a sequence that had
  /// finished or whose tree is refused. The walk goes no deeper than a row has room for.
  detail::output_table<detail::id_output> path = {};
  detail::output_array<row_status> status = {};
};

namespace detail {

struct draft_node {
  int sequence = 0;  ///< Its row in the batch.
  int index = 0;
  int depth = -1;  ///< -1 stands for no node.
};

struct draft_walker {
  decode_state state;
  draft_table drafts;
  tree_outputs out;
  int deepest = 0;
  slot_map stage_slots = {};  ///< Those of a stage's state.

  /// Collective. Whether the row's walk starts. If it does not, a team that `reports` writes the row's outputs.
  template <class Team>
  LLMKIT_DETAIL_INLINE bool starts(const Team& team, int row, const sequence& own, const draft& tree,
                                   bool reports) const {
    const bool is_twin = has_twin(team, row);
    const bool is_sound = tree.is_sound(team);
    if (!is_twin && is_sound && own.is_running()) return true;
    if (!reports) return false;
    for_each_index(team, out.path.width(), [&](int i) { out.path.write(row, i, -1); });
    if (team.thread_rank() != 0) return false;
    if (own.is_running()) own.finish(finish_reason::no_token);
    const bool is_refused = is_twin || own.is_running();
    write(row, 0, is_refused ? dead_token : -1, is_refused ? refused_status : row_status::ok);
    return false;
  }

  /// The node at this depth, above 0, that earlier kernels have walked to; or -1 if the walk has ended.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int node_reached(int row, int depth) const {
    if (out.accepted.read(row) != depth) return -1;
    return drafts.is_tree ? out.path.read(row, depth) : depth;
  }

  /// Collective. Appends the token that was drawn `at` a node, and returns the child that holds it, or -1.
  template <class Warp>
  LLMKIT_DETAIL_INLINE int step(const Warp& warp, sequence& own, const draft& tree, draft_node at, int token,
                                row_status status, bool may_descend) const {
    const int row = at.sequence;
    if (at.depth == 0) for_each_index(warp, out.path.width(), [&](int i) { out.path.write(row, i, i == 0 ? 0 : -1); });
    const bool has_joined = own.append(warp, token);
    const int child = has_joined && may_descend ? tree.child_holding(warp, at.index, token) : -1;
    if (warp.thread_rank() != 0) return child;
    if (child >= 0) out.path.write(row, at.depth + 1, child);
    write(row, at.depth + (child >= 0 ? 1 : 0), (has_joined && child < 0) || token == dead_token ? token : -1, status);
    return child;
  }

 private:
  /// Collective. It does not look at `finished`, which a twin may be writing: all blocks of a row must agree.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_twin(const Team& team, int row) const {
    const auto has_sequence = [&](int other) { return slots_of(state)[other] >= 0; };
    if (!has_sequence(row)) return false;
    return shares_slot(team, slots_of(state), row, drafts.sequences(), has_sequence) ||
           shares_slot(team, stage_slots, row, drafts.sequences(), has_sequence);
  }

  LLMKIT_DETAIL_INLINE void write(int row, int accepted, int next, row_status status) const {
    out.accepted.write(row, accepted);
    out.next.write(row, next);
    out.status.write(row, status);
  }
};

/// The token of a node that was skipped, or at which block verification does not end the draft.
inline constexpr int undecided = -1;

/// What was drawn at a node, before it is known whether the walk reaches it.
struct alignas(8) node_verdict {
  int token = undecided;
  row_status status = row_status::ok;
};

/// A warp for each sequence walks the verdicts on all of its nodes. It needs block memory for those.
struct walk_verdicts_work {
  static constexpr int max_threads = 32;

  draft_walker walker;
  const node_verdict* verdicts = nullptr;
  bool by_block = false;  ///< Whether the draft stands up to the last node that has a token.

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* memory) const {
    wait_for_previous_kernel();
    const auto warp = team.warp();
    auto* own_verdicts = reinterpret_cast<node_verdict*>(memory);
    const int nodes = walker.drafts.nodes();
    std::uint32_t last_decided = 0;
    sweep<2>(
        warp, nodes, [&](int node) { return verdicts[row * nodes + node]; },
        [&](int node, node_verdict verdict) {
          own_verdicts[node] = verdict;
          if (verdict.token != undecided) last_decided = static_cast<std::uint32_t>(node);
        });
    sequence own(walker.state, row);
    const draft tree = walker.drafts[row];
    if (!walker.starts(warp, row, own, tree, true)) return;

    const int deepest = by_block ? static_cast<int>(warp.max_word(last_decided)) : walker.deepest;
    row_status status = row_status::ok;
    LLMKIT_DETAIL_NO_UNROLL
    for (draft_node at{row, 0, 0}; at.index >= 0 && own.is_running(); ++at.depth) {
      warp.sync();  // for the verdicts, and for the token that the last step appended
      const node_verdict verdict = own_verdicts[at.index];
      const int token = by_block && at.depth < deepest ? tree.token_after(at.index) : verdict.token;
      status = status | verdict.status;
      at.index = walker.step(warp, own, tree, at, token, status, at.depth < deepest);
    }
  }
};

}  // namespace detail
}  // namespace llmkit
