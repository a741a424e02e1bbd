// The nodes of drafts, as the rows of a launch of the wide engine.
//
// Nodes run *in turn* or *at once*, with the same results. In turn, a launch has one node for each sequence, the one
// that its walk has reached, and appends its token. So whatever a chain reads is as it would be in plain decoding. At
// once, a launch has all nodes, and leaves a verdict on each for `walk_verdicts_work`.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/decode/drafts/node_chain.hpp>
#include <llmkit/decode/drafts/path_copies.hpp>
#include <llmkit/engine/wide/run_row.hpp>

namespace llmkit::detail {

struct node_launch {
  int depth = -1;  ///< Of the nodes that run in turn; or -1 for all at once.
  bool by_block = false;
  node_verdict* verdicts = nullptr;
  path_copies copies = {};

  [[nodiscard]] LLMKIT_HOST_DEVICE bool is_at_once() const { return depth < 0; }
};

/// Where a method finds what it keeps for a node of a plain draft.
struct node_place {
  int launch_row = 0;
  int kept_row = 0;   ///< The same, in arrays that leave out each draft's last node.
  int draft_row = 0;  ///< In the draft model's logits.
  int depth = 0;
};

/// Draws as `sample` does.
struct matching {
  static constexpr bool reads_draft_model = false;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return false; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool needs_drafted_token() { return false; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static row_noise noise_from(const row_noise& plain) { return plain; }

  template <class Row>
  LLMKIT_DETAIL_INLINE static draw_outcome draw(Row& row, const node_place& /*place*/) {
    return walk_and_draw(row, false);
  }
};

/// A method that `reads_draft_model` has `score(row, place)`. Any other has `draw(row, place)`, which does what
/// `walk_and_draw` does. Both are collective, and find the noise and the drafted token in the row's storage.
template <class Method>
struct node_job {
  rng noise;
  node_launch launch;
  Method method;
  draft_walker walker;

  [[nodiscard]] LLMKIT_DETAIL_INLINE draft_node place_in_batch(int launch_row) const {
    if (!launch.is_at_once()) return {launch_row, launch.depth, launch.depth};
    const int nodes = walker.drafts.nodes();
    return {launch_row / nodes, launch_row % nodes, launch_row % nodes};
  }

  /// Collective. The node that a row of the launch runs, in a tree too.
  template <class Team>
  LLMKIT_DETAIL_INLINE draft_node find(const Team& team, draft_node at, const sequence& own, const draft& tree,
                                       bool reports) const {
    bool runs = own.is_running();
    if (launch.is_at_once()) {
      at.depth = tree.depth_of(at.index);
      runs = runs && at.depth <= deepest_for(own);
    } else if (at.depth > 0) {
      at.index = walker.node_reached(at.sequence, at.depth);
      runs = runs && at.index >= 0;
    } else if constexpr (!Method::reads_draft_model) {
      runs = walker.starts(team, at.sequence, own, tree, reports);
    }
    if (!runs) at.depth = -1;
    return at;
  }

  /// In block verification later tokens bear on earlier ones, so those that could not join must take no part.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int deepest_for(const sequence& own) const {
    if (!launch.by_block) return walker.deepest;
    return static_cast<int>(smaller<std::int64_t>(walker.deepest, larger<std::int64_t>(own.room(), 0)));
  }

  /// Block verification looks at the noise of positions that it then rejects, so a later call must not meet it again.
  [[nodiscard]] LLMKIT_DETAIL_INLINE rng noise_at(int depth) const {
    rng own = noise;
    const auto ahead = static_cast<std::uint64_t>(launch.is_at_once() ? depth : 0);
    own.step = own.step.plus(launch.by_block && !Method::reads_draft_model ? (ahead + 1) << 40 : ahead);
    return own;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE node_inputs inputs_at(draft_node at, const sequence& own) const {
    const path_copies& copies = launch.copies;
    const int length = smaller(own.tokens().size() + at.depth, copies.text_width);
    return {input_array(copies.text_of(walker.drafts, at), length).given_if(copies.text_width > 0),
            input_array(copies.counts_of(walker.drafts, at), copies.count_width).given_if(copies.count_width > 0),
            walker.drafts.row_of(at.sequence, at.index, Method::reads_draft_model)};
  }
};

/// The `row_job` of one node. To the engine and the stages, its row is its sequence's.
template <class Method, bool HasClusters>
struct node_visit {
  static constexpr bool walks_and_draws = std::same_as<Method, matching>;

  const node_job<Method>& job;
  rng noise;
  int launch_row;
  int drafted;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool reads_total() const { return Method::reads_total(); }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    if constexpr (!Method::reads_draft_model) shared.noise = Method::noise_from(row_noise(noise, row));
    shared.given_id = drafted;
  }

  /// A cluster may then draw. In turn it may not, since it takes a warp to append.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool only_draws() const
    requires(walks_and_draws && HasClusters)
  {
    return job.launch.is_at_once();
  }

  LLMKIT_DETAIL_INLINE void write(int /*row*/, const draw_outcome& drawn, row_status status) const {
    job.launch.verdicts[launch_row] = {drawn.token, drawn.token == undecided ? status : status | drawn.status()};
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    // A state that came in through `row_chains` cannot run ahead, and a drafter's has moved on since it drew.
    if ((Method::reads_draft_model || job.launch.is_at_once()) && row.steps.stateful(row.team) != 0) row.refuse();
    if constexpr (Method::reads_draft_model) {
      job.method.score(row, place());
    } else {
      const draw_outcome drawn = job.method.draw(row, place());
      // A slower warp may still be reading the count of the token that is about to be appended.
      if (!job.launch.is_at_once()) row.team.sync();
      if (!row.in_first_warp()) return;
      if (!job.launch.is_at_once()) return append(row.team.warp(), drawn.token, status | drawn.status());
      if (row.team.thread_rank() == 0) write(launch_row, drawn, status);
    }
  }

 private:
  // These work out again what `run_row` knew, so that no register holds it through the first pass.

  [[nodiscard]] LLMKIT_DETAIL_INLINE node_place place() const {
    const draft_node at = job.place_in_batch(launch_row);
    return {launch_row, job.launch.is_at_once() ? launch_row - at.sequence : launch_row,
            job.walker.drafts.row_of(at.sequence, at.index, true), at.depth};
  }

  template <class Warp>
  LLMKIT_DETAIL_INLINE void append(const Warp& warp, int token, row_status status) const {
    const draft_walker& walker = job.walker;
    draft_node at{launch_row, 0, job.launch.depth};
    if (at.depth > 0) {
      at.index = walker.node_reached(at.sequence, at.depth);
      if (walker.out.status.given()) status = status | walker.out.status.read(at.sequence);
    }
    sequence own(walker.state, at.sequence);
    walker.step(warp, own, walker.drafts[at.sequence], at, token, status, at.depth < walker.deepest);
  }
};

/// Collective. The places call this in place of the engine's own `run_row`. `input.scores.count` is that of the
/// launch, and the drafts say which of the scores each of its rows reads.
template <thread_team Team, class Chain, class T, class Method>
LLMKIT_DETAIL_INLINE void run_row(const Team& team, row_storage& shared, const Chain& chain, const batch<T>& input,
                                  const node_job<Method>& job, int launch_row, const row_share& share) {
  const draft_table& drafts = job.walker.drafts;
  const int width = input.scores.width;
  draft_node at = job.place_in_batch(launch_row);
  if (job.launch.is_at_once()) {
    let_next_kernel_start();
    if (share.count > 1 && !Method::reads_draft_model && !drafts.tokens.is_ragged()) {
      // The first loads need not wait for the state and the draft.
      const int tile = share.index * share.tiles_each + team.thread_rank() / Team::tile_lanes;
      loaded_by<Team, T>::prefetch_tile(input.scores.row(launch_row), width, tile,
                                        team.thread_rank() % Team::tile_lanes);
    }
  }

  const sequence own(job.walker.state, at.sequence);
  const draft tree = drafts[at.sequence];
  at = job.find(team, at, own, tree, share.index == 0);
  const int drafted = at.depth >= 0 && at.depth < job.deepest_for(own) ? tree.token_after(at.index) : -1;
  if (at.depth < 0 || (drafted < 0 && job.method.needs_drafted_token())) {
    if (job.launch.is_at_once() && share.index == 0 && team.thread_rank() == 0) job.launch.verdicts[launch_row] = {};
    return;
  }

  const node_inputs inputs = job.inputs_at(at, own);
  run_scores(team, shared, node_chain<Chain>{chain, job.walker.state, inputs}, input.scores.row(inputs.logits_row),
             width, node_visit<Method, Team::has_clusters>{job, job.noise_at(at.depth), launch_row, drafted},
             at.sequence, share);
}

}  // namespace llmkit::detail
