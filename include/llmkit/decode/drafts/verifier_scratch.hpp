// What a verifier keeps in scratch, with its nodes in turn and at once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/decode/drafts/draft_model.hpp>
#include <llmkit/runtime/scratch_layouts.hpp>

namespace llmkit {

/// The largest call of a verifier that some scratch is to serve.
struct draft_sizes {
  std::int64_t batch = 0;
  std::int64_t nodes = 0;  ///< The rows of logits for each sequence: one more than a draft's tokens, or a tree's nodes.
  std::int64_t width = 0;  ///< The larger of the two models'.
  bool by_block = false;
};

namespace detail {

/// Nodes run in turn if it would take more than this to run them at once, besides the engine's own scratch.
inline constexpr std::size_t most_bytes_ahead = std::size_t{128} << 20;

/// A width is 0 for what the call does not keep.
struct verifier_demand {
  bool is_gpu = false;
  int sequences = 0;
  int nodes = 0;
  bool is_tree = false;
  bool has_scales = false;
  int kept_width = 0;    ///< Of what a drafter's chain leaves.
  int mapped_width = 0;  ///< Of the target's rows, if the draft model has a vocabulary of its own.

  // These follow from the chains.
  std::size_t engine_in_turn = 0;
  std::size_t engine_at_once = 0;
  int text_width = 0;
  int count_width = 0;
  bool may_run_ahead = true;  ///< As far as the host can see.
  bool has_hidden_stages = false;

  template <class Chain>
  void add(const Chain& chain, int width, const decode_state& state) {
    const demand wanted = demand_of(chain);
    engine_in_turn = std::max(engine_in_turn, measure<wide_scratch>(is_gpu, wanted, sequences, width));
    engine_at_once = std::max(engine_at_once, measure<wide_scratch>(is_gpu, wanted, sequences * nodes, width));
    link_traits<Chain>::for_each(chain, [&]<class Link>([[maybe_unused]] const Link& link) {
      if constexpr (is_chain<Link>) {
        has_hidden_stages = true;
      } else if constexpr (runs_ahead<Link>) {
        may_run_ahead = may_run_ahead && !has_argument_in(state, link);
      } else {
        may_run_ahead = false;
      }
      if (is_chain<Link> || has_history<Link>) text_width = state.tokens.out.width();
      if (is_chain<Link> || has_counts<Link>)
        count_width = std::max(count_width, std::min(width, state.counts.generated.width()));
    });
  }
};

/// In turn, and without a map of ids, it is the `draft_scratch` that every `reserve` covers.
struct verifier_scratch {
  verifier_scratch(scratch_arena& arena, const verifier_demand& wanted, bool at_once)
      : of_draft(arena, at_once ? wanted.engine_at_once : wanted.engine_in_turn,
                 wanted.has_scales ? wanted.sequences * (at_once ? wanted.nodes - 1 : 1) : 0, wanted.kept_width) {
    const auto size = [](int count) { return static_cast<std::size_t>(count); };
    if (const int width = wanted.mapped_width; width > 0) {
      const int parts = arena.is_gpu() ? (width - 1) / invert_map_work::ids_each + 1 : 1;
      columns = {arena.take<std::uint32_t>(size(width)), arena.take<std::uint32_t>(size(parts)), width, parts};
    }
    if (!at_once) return;
    const std::size_t rows = size(wanted.sequences) * size(wanted.nodes);
    verdicts = arena.take<node_verdict>(rows);
    log_ratios = arena.take<float>(rows);
    copies = {arena.take<std::int64_t>((wanted.is_tree ? rows : size(wanted.sequences)) * size(wanted.text_width)),
              arena.take<std::uint32_t>(rows * size(wanted.count_width)), wanted.text_width, wanted.count_width};
  }

  draft_scratch of_draft;
  column_table columns;
  node_verdict* verdicts = nullptr;
  float* log_ratios = nullptr;
  path_copies copies;
};

}  // namespace detail

/// The scratch with which a `gpu` runs any verifier within `sizes` as fast as it can. Lend that much, or give it to
/// `reserve`. For a `drafter`, add its chain.
template <class Chain, class... DraftChain>
std::size_t scratch_bytes(const Chain& chain, const decode_state& state, const draft_sizes& sizes,
                          const DraftChain&... draft_chain) {
  const std::size_t plain = llmkit::scratch_bytes(chain, sizes.batch, sizes.width, draft_chain...);
  if (sizes.nodes < 1) detail::refuse("scratch_bytes: nodes is ", sizes.nodes, "; it must be 1 or more");
  const auto nodes = static_cast<int>(std::min<std::int64_t>(sizes.nodes, max_tree_nodes));
  detail::check_shape("scratch_bytes: the logits", sizes.batch * nodes, sizes.width);
  const auto width = static_cast<int>(sizes.width);
  detail::verifier_demand wanted{.is_gpu = true,
                                 .sequences = static_cast<int>(sizes.batch),
                                 .nodes = nodes,
                                 .is_tree = true,
                                 .has_scales = true,
                                 .kept_width = sizeof...(DraftChain) > 0 ? width : 0,
                                 .mapped_width = width};
  wanted.add(chain, width, state);
  (wanted.add(draft_chain, width, state), ...);

  const auto bytes = [&](bool at_once) { return detail::measure<detail::verifier_scratch>(true, wanted, at_once); };
  std::size_t most = std::max(bytes(false), std::min(bytes(true), wanted.engine_at_once + detail::most_bytes_ahead));
  wanted.is_tree = false;
  if (sizes.by_block) most = std::max(most, bytes(true));
  return std::max(plain, detail::device_scratch::overhead + most);
}

}  // namespace llmkit
