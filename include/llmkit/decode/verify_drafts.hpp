// Speculative decoding: grows each sequence by as much of its draft as the target model allows, and one token more.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/decode/rejection.hpp>
#include <llmkit/kernels/apply.hpp>
#include <string_view>

namespace llmkit {
namespace detail {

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

/// One row of each sequence.
template <class T>
batch<T> at_position(const matrix<const T>& logits, int position, int rows_each) {
  return {{logits.row(position), logits.stride * rows_each, logits.count / rows_each, logits.width}};
}

/// The checked arguments of a verification, but for its method's own.
template <class On, class Chains, class T>
class verification {
 public:
  verification(On& on, const Chains& chains, const batch<T>& logits, const slot_table& drafts,
               const param<std::uint64_t>& seed, const decode_state& state, const draft_outputs& out)
      : on_(on),
        chains_(chains),
        logits_(logits.scores),
        drafts_(drafts),
        noise_(state.noise(seed)),
        state_(state),
        out_(out),
        checked_(on, drafts.tokens, logits.scores.width) {
    reads_rows("logits", logits_, drafts.k + 1);
    checked_.reads("drafts", drafts);
    checked_.writes("accepted", out.accepted);
    checked_.writes("next", out.next);
    checked_.may_write("status", out.status);
    check_state(checked_, state, drafts.tokens, [](int /*row*/) { return true; });
  }

  /// For a matrix with `each` rows for every sequence.
  template <class Score>
  void reads_rows(std::string_view name, const matrix<Score>& rows, int each) {
    if (const std::int64_t needed = std::int64_t{drafts_.tokens} * each; rows.count != needed) {
      refuse(name, " has ", rows.count, " rows; for ", drafts_.tokens, " drafts of ", drafts_.k,
             " tokens it must have ", needed);
    }
    checked_.reads(name, rows, rows.count);
  }

  /// Call it after `reads_rows`. Returns the most scratch that a position takes.
  std::size_t check_chains() {
    std::size_t engine_bytes = 0;
    for (int position = 0; position <= (by_position<Chains> ? drafts_.k : 0); ++position) {
      const auto& chain = chain_at(chains_, position);
      call_checker call = checked_;  // the positions share their states
      call.runs(chain, noise_, chain_use::draws);
      require_growing_past<Chains>("the chain", call);
      stage_slots_ = call.require_own_states(chain, [&](int row) { return slots_of(state_)[row] >= 0; });
      engine_bytes =
          std::max(engine_bytes, measure<wide_scratch>(has_warps<On>, demand_of(chain), drafts_.tokens, logits_.width));
    }
    if (stage_slots_.slots == state_.slots) stage_slots_ = {};
    return engine_bytes;
  }

  /// Checks the chains that the draft was drawn with, on rows of `width`, and returns their scratch.
  template <class DraftChains>
  [[nodiscard]] std::size_t check_draft_chains(const DraftChains& chains, const rng& noise, int width) const {
    std::size_t engine_bytes = 0;
    for (int position = 0; position < (by_position<DraftChains> ? drafts_.k : 1); ++position) {
      const auto& chain = chain_at(chains, position);
      call_checker call = checked_;
      call.set_width(width);
      call.runs(chain, noise, chain_use::scores);
      require_growing_past<DraftChains>("the draft's chain", call);
      engine_bytes =
          std::max(engine_bytes, measure<wide_scratch>(has_warps<On>, demand_of(chain), drafts_.tokens, width));
    }
    return engine_bytes;
  }

  /// `noise` as it was for the draft's token at `position`. The state's own steps have moved on by then.
  [[nodiscard]] rng noise_at(rng noise, int position) const {
    const void* steps = source_access::of(noise.step).values.data;
    const bool moves = steps != nullptr && (steps == state_.lengths.in.data() || steps == state_.steps.in.data());
    if (!moves) noise.step = noise.step.plus(static_cast<std::uint64_t>(position));
    return noise;
  }

  template <class Method>
  void run(int position, const Method& method) const {
    run_job<operation::verify>(on_, chain_at(chains_, position), at_position(logits_, position, drafts_.k + 1),
                               draft_job<Method>{noise_, state_, drafts_, out_, method, position, stage_slots_});
  }

  /// Rejection sampling. `scores_at(position)` gives the scores whose softmax the draft was drawn from.
  template <class ScoresAt>
  void run_against(ScoresAt scores_at, softmax_scale* scales) const {
    for (int position = 0; position < drafts_.k; ++position) {
      const auto draft = scores_at(position);
      run_job<operation::apply>(on_, llmkit::chain(), draft, scale_job{{}, out_.accepted, position, scales});
      run(position, rejection{draft.scores, scales});
    }
    run(drafts_.k, rejection{});
  }

 private:
  /// One chain serves all positions, so only the state's own lengths and counts show each position the tokens before
  /// it.
  template <class OfPositions>
  void require_growing_past(std::string_view name, const call_checker& call) const {
    if (by_position<OfPositions>) return;
    const input_array& slots = state_.slots;
    for (const source_access::source& lengths : call.claims().history_lengths()) {
      if (lengths.values.data == state_.lengths.in.data() && lengths.slots.data() == slots.data()) continue;
      refuse(name, " reads a history that does not grow with the sequences; give it state.history(), ",
             "or pass a function that gives the chain for a position");
    }
    for (const token_counts& seen : call.claims().counts()) {
      if (seen.generated.reads_like(state_.counts.generated)) continue;
      refuse(name,
             " reads token_counts that do not grow with the sequences; set state.counts to them, with the same slots");
    }
  }

  On& on_;
  const Chains& chains_;
  matrix<const T> logits_;
  slot_table drafts_;
  rng noise_;
  const decode_state& state_;
  const draft_outputs& out_;
  call_checker checked_;
  slot_map stage_slots_;
};

}  // namespace detail

/// How a draft was drawn: `sample` with `chain` on `logits`, which has `n` rows for each sequence and any width.
template <class Chain, detail::matrix_view Logits>
struct drafter {
  Chain chain;  ///< It has no state. It may be a function that gives the chain for a position.
  Logits logits;
  rng noise = {};  ///< That of the draft's first token. Each further token had the next step.
};

template <class Chain, class Logits, class... Noise>
drafter(Chain, Logits, Noise...) -> drafter<Chain, Logits>;

/// Draws each position's token as `sample` would with `state.noise(seed)`, and appends it as `advance` would, up to the
/// first that differs from the draft. The sequences are those of plain decoding, whatever the drafts.
///
/// `drafts` is `rows(data, batch, n)`; pad a shorter one with -1. `logits` has `n + 1` rows for each sequence, one
/// sequence after the other. `chain` is for `batch` rows; or it is a function that gives the chain for a position.
template <detail::place On, class Chain, detail::matrix_view Logits, detail::id_matrix Drafts>
void verify_by_matching(On&& on, const Chain& chain, const Logits& logits, const Drafts& drafts,
                        const param<std::uint64_t>& seed, const decode_state& state, const draft_outputs& out) {
  const detail::slot_table drafted("drafts", drafts);
  detail::verification call(on, chain, detail::as_batch("logits", logits), drafted, seed, state, out);
  const std::size_t engine_bytes = call.check_chains();
  if (drafted.tokens == 0) return;
  // Too little scratch must show before a sequence has grown.
  detail::carve<detail::draft_scratch>(on, engine_bytes, 0, 0);
  for (int position = 0; position <= drafted.k; ++position) call.run(position, detail::matching{});
}

/// Verifies by rejection sampling. The sequences have the distribution of plain decoding, and more of a draft stands
/// than by matching. A row with a token that `source` cannot have drawn is `refused`.
///
/// It needs the scratch of `scratch_bytes(chain, batch, width, source.chain)`.
template <detail::place On, class Chain, detail::matrix_view Logits, detail::id_matrix Drafts, class DraftChain,
          class DraftLogits>
void verify_by_rejection(On&& on, const Chain& chain, const Logits& logits, const Drafts& drafts,
                         const drafter<DraftChain, DraftLogits>& source, const param<std::uint64_t>& seed,
                         const decode_state& state, const draft_outputs& out) {
  const detail::slot_table drafted("drafts", drafts);
  const auto draft = detail::as_batch("the drafter's logits", source.logits).scores;
  detail::verification call(on, chain, detail::as_batch("logits", logits), drafted, seed, state, out);
  call.reads_rows("the drafter's logits", draft, drafted.k);
  const std::size_t engine_bytes =
      std::max(call.check_chains(), call.check_draft_chains(source.chain, source.noise, draft.width));
  const int count = drafted.tokens;
  if (count == 0) return;

  const auto scratch = detail::carve<detail::draft_scratch>(on, engine_bytes, count, draft.width);

  const auto scores_at = [&](int position) {
    const detail::apply_job job{
        .noise = call.noise_at(source.noise, position), .out = scratch.scores, .refuses_state = true};
    detail::run_job<detail::operation::apply>(on, detail::chain_at(source.chain, position),
                                              detail::at_position(draft, position, drafted.k), job);
    return detail::batch<float>{scratch.scores.template as<const float>()};
  };
  call.run_against(scores_at, scratch.scales);
}

/// Verifies drafts that were drawn from the plain softmax of `draft_logits`, with no chain.
template <detail::place On, class Chain, detail::matrix_view Logits, detail::id_matrix Drafts,
          detail::matrix_view DraftLogits>
void verify_by_rejection(On&& on, const Chain& chain, const Logits& logits, const Drafts& drafts,
                         const DraftLogits& draft_logits, const param<std::uint64_t>& seed, const decode_state& state,
                         const draft_outputs& out) {
  const detail::slot_table drafted("drafts", drafts);
  const auto draft = detail::as_batch("draft_logits", draft_logits).scores;
  detail::verification call(on, chain, detail::as_batch("logits", logits), drafted, seed, state, out);
  call.reads_rows("draft_logits", draft, drafted.k);
  const int count = drafted.tokens;
  const std::size_t engine_bytes =
      std::max(call.check_chains(),
               detail::measure<detail::wide_scratch>(detail::has_warps<On>, detail::demand{}, count, draft.width));
  if (count == 0) return;
  call.run_against([&](int position) { return detail::at_position(draft, position, drafted.k); },
                   detail::carve<detail::draft_scratch>(on, engine_bytes, count, 0).scales);
}

}  // namespace llmkit
