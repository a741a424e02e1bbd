// Device functions: a block or a warp of your own kernel runs a chain on one row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/runtime/kernel_place.hpp>

namespace llmkit {

struct draw_options {
  bool logprob = false;  ///< Whether to work out the log-probability, which may take longer.
};

/// The workspace that one block or warp needs to run `chain` on a row of at most this width. It is 0 unless the chain
/// has lists, a history or masks, or the width is above 262,144.
template <class Chain>
std::size_t workspace_bytes(const Chain& chain, std::int64_t width) {
  detail::check_shape("workspace_bytes: the row", 1, width);
  const detail::demand wanted = detail::demand_of(chain);
  return detail::global_summary_bytes(static_cast<int>(width), detail::features_of<Chain>::may_read_moments) +
         detail::overlay_size_for(wanted, static_cast<int>(width)).total();
}

#if defined(__CUDACC__)

/// All threads of the calling block, whose number is a multiple of 32.
using this_block = detail::kernel_place<detail::users_block_threads>;

/// All 32 threads of the calling warp.
using this_warp = detail::kernel_place<detail::users_warp_threads>;

/// Collective: every thread of `on` calls it with the same arguments, and gets what `sample` on a `gpu` gives the row.
template <class Threads, class Chain, class T>
__device__ __forceinline__ drawn_token sample(const detail::kernel_place<Threads>& on, const Chain& chain,
                                              const single_row<T>& logits, const rng& noise,
                                              draw_options options = {}) {
  if (!noise.step.given()) return detail::kernel_runner::refused();
  return detail::kernel_runner::run(on, chain, logits, [&](drawn_token* result) {
    return detail::sample_job<detail::team_result>{noise, {result, options.logprob}};
  });
}

/// Collective. Writes what `apply` on a `gpu` does to `out`, which has the row's width and may be the row itself.
template <class Threads, class Chain, class T, detail::score_type Out>
__device__ __forceinline__ row_status apply(const detail::kernel_place<Threads>& on, const Chain& chain,
                                            const single_row<T>& in, const rng& noise, Out* out) {
  const auto make_job = [&](drawn_token* result) {
    return detail::reporting_apply_job{
        {noise, detail::matrix<Out>{.first = out, .stride = 0, .count = 1, .width = in.width}}, {result}};
  };
  return detail::kernel_runner::run(on, chain, in, make_job).status;
}

/// Collective. Applies a chain that needs no noise.
template <class Threads, class Chain, class T, detail::score_type Out>
__device__ __forceinline__ row_status apply(const detail::kernel_place<Threads>& on, const Chain& chain,
                                            const single_row<T>& in, Out* out) {
  return llmkit::apply(on, chain, in, rng{}, out);
}

#endif

}  // namespace llmkit
