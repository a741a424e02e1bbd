// The host's side of every verifier: checks the arguments, and launches the nodes in turn or at once.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/decode/drafts/rejection.hpp>
#include <llmkit/decode/drafts/verifier_scratch.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit::detail {

template <class Chains>
concept by_position = std::invocable<const Chains&, int>;

template <class Chains>
decltype(auto) chain_at(const Chains& chains, [[maybe_unused]] int position) {
  if constexpr (by_position<Chains>) {
    return chains(position);
  } else {
    return chains;
  }
}

/// A launch in turn costs about as long as it takes each multiprocessor to read this much.
inline constexpr std::int64_t bytes_worth_a_launch = 384 << 10;

template <class On, class Chains, class T>
class verification {
 public:
  verification(On& on, const Chains& chains, const batch<T>& logits, const draft_table& drafts,
               const param<std::uint64_t>& seed, const decode_state& state, const tree_outputs& out)
      : on_(on),
        chains_(chains),
        logits_(logits.scores),
        noise_(state.noise(seed)),
        walker_{state, drafts, out},
        checked_(on, drafts.sequences(), logits.scores.width) {
    drafts.check(checked_);
    reads_rows("logits", logits_, false);
    checked_.writes("accepted", out.accepted);
    checked_.writes("next", out.next);
    checked_.may_write("status", out.status);
    walker_.deepest = drafts.nodes() - 1;
    if (drafts.is_tree) {
      if (out.path.width() < 1)
        refuse("path has no room; give it a row for each sequence, one wider than the tree is deep");
      checked_.writes("path", out.path);
      walker_.deepest = std::min(walker_.deepest, out.path.width() - 1);
    }
    check_state(checked_, state, drafts.sequences(), [](int /*row*/) { return true; });
    wanted_ = {has_warps<On>, drafts.sequences(), drafts.nodes(), drafts.is_tree};
  }

  void by_matching() {
    check_chains();
    if (wanted_.sequences == 0) return;
    const bool at_once = is_quicker_at_once();
    const auto scratch = carve<verifier_scratch>(on_, wanted_, at_once);
    run(at_once, scratch, false, [&](const node_launch& launch) { run_target(launch, matching{}); });
  }

  /// Before `by_rejection`. `target_ids` may be left out.
  template <class Score>
  void reads_draft_model(std::string_view name, const matrix<Score>& logits, const input_array& target_ids) {
    reads_rows(name, logits, true);
    wanted_.has_scales = true;
    wanted_.add(llmkit::chain(), logits.width, walker_.state);
    if (!target_ids.given()) return;
    checked_.reads("target_ids", target_ids, logits.width);
    target_ids_ = target_ids.slice(0, logits.width);
    wanted_.mapped_width = logits_.width;
  }

  /// Checks the chains that the draft was drawn with, on rows of `width`.
  template <class DraftChains>
  void reads_drafter(const DraftChains& chains, const rng& noise, int width, bool by_block) {
    for (int position = 0; position < (by_position<DraftChains> ? walker_.deepest : 1); ++position) {
      call_checker call = checked_;
      call.set_width(width);
      const auto& chain = chain_at(chains, position);
      call.runs(chain, noise, chain_use::scores);
      add_chain<DraftChains>("the draft's chain", call, chain, width, true);
    }
    wanted_.kept_width = width;
    if (by_block && moves_with_state(noise)) {
      refuse("by_block: the drafter has the state's steps, so it draws again with the noise of rejected tokens, which ",
             "would bias the text; give it steps of its own, and move them past the whole draft after each call");
    }
  }

  /// `score_draft(launch, scratch)` fills in the draft model's scales, and returns the scores that they are for.
  template <class ScoreDraft>
  void by_rejection(bool by_block, ScoreDraft score_draft) {
    check_chains();
    if (by_block) require_at_once();
    if (wanted_.sequences == 0) return;
    const bool at_once = by_block || is_quicker_at_once();
    const auto scratch = carve<verifier_scratch>(on_, wanted_, at_once);
    invert_map(scratch.columns);

    rejection method{.model = {{}, wanted_.kept_width > 0, scratch.of_draft.scales, scratch.columns},
                     .log_ratios = scratch.log_ratios};
    run(at_once, scratch, by_block, [&](const node_launch& launch) {
      if (launch.depth < walker_.deepest) method.model.scores = score_draft(launch, scratch.of_draft);
      if (by_block) {
        method.pass = rejection_pass::weigh_block;
        run_target(launch, method);
        method.pass = rejection_pass::by_block;
      }
      run_target(launch, method);
    });
  }

  /// Runs a method on the nodes of `launch`. `noise` is that of the root.
  template <operation Operation, class OfPositions, class Score, class Method>
  void run_nodes(const node_launch& launch, const OfPositions& chains, matrix<const Score> scores, rng noise,
                 const Method& method) const {
    const int position = std::max(launch.depth, 0);
    if (!moves_with_state(noise)) noise.step = noise.step.plus(static_cast<std::uint64_t>(position));
    scores.count = wanted_.sequences * (launch.is_at_once() ? wanted_.nodes : 1);
    run_job<Operation>(on_, chain_at(chains, position), batch<Score>{scores},
                       node_job<Method>{noise, launch, method, walker_});
  }

 private:
  template <class Score>
  void reads_rows(std::string_view name, const matrix<Score>& rows, bool of_draft_model) {
    const draft_table& drafts = walker_.drafts;
    if (const std::int64_t needed = drafts.rows(of_draft_model); rows.count != needed) {
      const bool is_ragged = drafts.tokens.is_ragged();
      refuse(name, " has ", rows.count, " rows; for ", drafts.sequences(),
             drafts.is_tree ? " trees of " : " drafts of ", is_ragged ? drafts.tokens.total() : drafts.tokens.width,
             drafts.is_tree ? " nodes" : " tokens", is_ragged ? " in all" : "", " it must have ", needed);
    }
    checked_.reads(name, rows, rows.count);
  }

  void check_chains() {
    const decode_state& state = walker_.state;
    for (int position = 0; position <= (by_position<Chains> ? walker_.deepest : 0); ++position) {
      const auto& chain = chain_at(chains_, position);
      call_checker call = checked_;  // the positions share their states
      call.runs(chain, noise_, chain_use::draws);
      walker_.stage_slots = call.require_own_states(chain, [&](int row) { return slots_of(state)[row] >= 0; });
      add_chain<Chains>("the chain", call, chain, logits_.width, false);
    }
    if (walker_.stage_slots.slots == state.slots) walker_.stage_slots = {};
  }

  /// `call` has checked the chain as it would for `sample`.
  template <class OfPositions, class Chain>
  void add_chain(std::string_view name, call_checker& call, const Chain& chain, int width, bool of_draft_model) {
    wanted_.add(chain, width, walker_.state);
    if (by_position<OfPositions>) {
      wanted_.may_run_ahead = false;
    } else {
      require_growing_past(name, call);
      if constexpr (may_read_sequence(typename link_traits<Chain>::stages{})) copy_paths_ = &verification::copy_paths;
    }
    call.set_rows(static_cast<int>(walker_.drafts.rows(of_draft_model)));
    link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
      if constexpr (std::same_as<Stage, bitmask_stage>) {
        if (source_access::is_per_node(stage.words)) call.arguments().require("bitmask: per_node", stage.words);
      }
    });
  }

  /// One chain serves all positions, so only the state's own lengths and counts show each position the tokens before
  /// it.
  void require_growing_past(std::string_view name, const call_checker& call) const {
    const decode_state& state = walker_.state;
    for (const source_access::source& lengths : call.claims().history_lengths()) {
      if (lengths.values.data == state.lengths.in.data() && lengths.slots.data() == state.slots.data()) continue;
      refuse(name, " reads a history that does not grow with the sequences; give it state.history(), ",
             "or pass a function that gives the chain for a position");
    }
    for (const token_counts& seen : call.claims().counts()) {
      if (seen.generated.reads_like(state.counts.generated)) continue;
      refuse(name,
             " reads token_counts that do not grow with the sequences; set state.counts to them, with the same slots");
    }
  }

  void require_at_once() const {
    if (wanted_.nodes > max_tree_nodes)
      refuse("by_block: a draft has ", wanted_.nodes - 1, " tokens; the most is ", max_tree_nodes - 1);
    if (!wanted_.may_run_ahead) {
      refuse("by_block needs all positions at once, so a chain must not be a function, have a state, or read the ",
             "sequences but through a history or token_counts; a stage of your own with a pointer must say runs_ahead");
    }
  }

  [[nodiscard]] bool moves_with_state(const rng& noise) const {
    const void* steps = source_access::address(noise.step);
    return steps != nullptr && (steps == walker_.state.lengths.in.data() || steps == walker_.state.steps.in.data());
  }

  /// At once takes fewer launches. In turn reads no row that the walk does not reach, which is all that counts on a
  /// CPU.
  [[nodiscard]] bool is_quicker_at_once() const {
    if constexpr (has_warps<On>) {
      if (!wanted_.may_run_ahead || wanted_.has_hidden_stages || wanted_.nodes > max_tree_nodes) return false;
      const std::int64_t of_node = logits_.width * std::int64_t{sizeof(T)} + 4 * std::int64_t{wanted_.count_width};
      const std::int64_t of_launch = executor<On>::multiprocessors(on_) * bytes_worth_a_launch;
      if (of_node * wanted_.sequences * wanted_.nodes > of_launch * (walker_.deepest + 1)) return false;
      const std::size_t bytes = measure<verifier_scratch>(true, wanted_, true);
      return bytes <= wanted_.engine_at_once + most_bytes_ahead && executor<On>::has_scratch(on_, bytes);
    } else {
      return false;
    }
  }

  /// `run_launch(launch)` runs the method's kernels on some nodes.
  template <class RunLaunch>
  void run(bool at_once, const verifier_scratch& scratch, bool by_block, RunLaunch run_launch) const {
    if (!at_once) {
      for (int depth = 0; depth <= walker_.deepest; ++depth) run_launch(node_launch{.depth = depth});
      return;
    }
    if (scratch.copies.text_width > 0 || scratch.copies.count_width > 0) (this->*copy_paths_)(scratch.copies);
    run_launch(node_launch{.by_block = by_block, .verdicts = scratch.verdicts, .copies = scratch.copies});
    run_work(on_, block_grid{wanted_.sequences, 1, static_cast<std::size_t>(wanted_.nodes) * sizeof(node_verdict)},
             walk_verdicts_work{walker_, scratch.verdicts, by_block});
  }

  template <class Method>
  void run_target(const node_launch& launch, const Method& method) const {
    run_nodes<operation::verify>(launch, chains_, logits_, noise_, method);
  }

  void copy_paths(const path_copies& copies) const {
    using work = copy_paths_work;
    const int nodes = wanted_.sequences * wanted_.nodes;
    const int useful = (std::max(copies.text_width, copies.count_width) - 1) / work::entries_each + 1;
    const int parts = has_warps<On> ? std::min({useful, int{work::most_parts}, max_count / nodes}) : 1;
    run_work(on_, block_grid{nodes * parts, warps_on<On>(work::max_threads)}, work{walker_, copies, parts});
  }

  void invert_map(const column_table& table) const {
    using work = invert_map_work;
    if (table.parts == 0) return;
    run_work(on_, block_grid{table.parts, warps_on<On>(work::max_threads), work::ids_each * sizeof(std::uint32_t)},
             work{target_ids_, table});
    if (executor<On>::facts(on_).is_host && table.faults[0] != 0) {
      refuse("target_ids must hold different ids from 0 to ", table.width - 1,
             "; if they are offsets, as EAGLE-3's d2t are, add its column to each");
    }
  }

  On& on_;
  const Chains& chains_;
  matrix<const T> logits_;
  rng noise_;
  draft_walker walker_;
  call_checker checked_;
  verifier_demand wanted_;
  input_array target_ids_;
  /// It is named only for a chain that may need it, so that no other compiles its kernel.
  void (verification::*copy_paths_)(const path_copies&) const = nullptr;
};

}  // namespace llmkit::detail
