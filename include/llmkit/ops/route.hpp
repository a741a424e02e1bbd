// Chooses each token's experts, and their weights.
#pragma once

#include <llmkit/ops/check_route.hpp>
#include <llmkit/runtime/run_route.hpp>

namespace llmkit {

/// Runs `chain` on each row of `logits`, and lists the experts that it leaves, with their scores as weights.
///
/// They come in the order of the last `choose_by`, or else in rank order. The width of `ids` gives `k`, and the last
/// `top_k` that is a plain number must agree. If more than `k` are left, those with the best scores stay; if fewer, the
/// lowest unused ids follow with weight 0. So a token's ids are always distinct and in range.
template <detail::place On, class Chain, detail::batch_view Logits>
void route(On&& on, const Chain& chain, const Logits& logits, const rng& noise, const route_outputs& out) {
  const auto input = detail::as_batch("logits", logits);
  detail::call_checker call(on, input.scores.count, input.scores.width);
  call.reads_batch("logits", input);
  call.runs(chain, noise, detail::chain_use::reads);
  const int k = detail::check_route_outputs(call, out);
  detail::check_k(chain, input.scores.width, k, out.shared.count);

  detail::run_route<detail::known_width<Logits>>(on, chain, input, {noise, out, input.scores.width, k});
}

/// Routes with a chain that needs no noise.
template <detail::place On, class Chain, detail::batch_view Logits>
void route(On&& on, const Chain& chain, const Logits& logits, const route_outputs& out) {
  llmkit::route(on, chain, logits, rng{}, out);
}

}  // namespace llmkit
