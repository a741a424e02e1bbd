// Writes the scores that a chain leaves.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <llmkit/kernels/apply.hpp>
#include <llmkit/ops/logit_source.hpp>
#include <type_traits>

namespace llmkit {
/// Runs `chain` on each row of `in`, and writes what it leaves to `out`, with -inf for the entries that it removed.
///
/// `out` has the shape of `in` and any score type, and may be `in` itself. A row whose best score does not fit that
/// type is shifted, so that it is 0. Padding rows are not written. `noise` gives stages their coin. A stage's state is
/// read, and left as it is.
template <detail::place On, class Chain, detail::logits_like In, detail::matrix_view Out>
void apply(On&& on, const Chain& chain, const In& in, const rng& noise, const Out& out) {
  using element = typename Out::element_type;
  static_assert(!std::is_const_v<element>, "apply writes to `out`, so its elements cannot be const");
  const auto input = detail::as_logits("input", in);
  const auto output = detail::as_matrix<element>("output", out);
  if (output.count != input.count() || output.width != input.width()) {
    detail::refuse("output has ", output.count, " rows of width ", output.width, "; it must have ", input.count(),
                   " of width ", input.width(), ", as the input has");
  }
  const detail::region written = output.memory();
  detail::call_checker call = detail::check_logits(on, "the input", input, &written);
  call.runs(chain, noise, detail::chain_use::reads);
  call.writes("output", output);

  input.template run<detail::operation::apply>(on, chain, detail::apply_job{noise, output});
}

/// Applies a chain that needs no noise.
template <detail::place On, class Chain, detail::logits_like In, detail::matrix_view Out>
void apply(On&& on, const Chain& chain, const In& in, const Out& out) {
  llmkit::apply(on, chain, in, rng{}, out);
}

}  // namespace llmkit
