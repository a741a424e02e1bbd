// Lists the entries that a chain leaves.
#pragma once

#include <llmkit/ops/check_indices.hpp>
#include <llmkit/runtime/run_select.hpp>

namespace llmkit {
namespace detail {

template <class On, class Chain, class Input>
void select_from(On& on, const Chain& chain, const windowed_view<Input>& source, const rng& noise,
                 const index_outputs& out) {
  const auto input = as_batch("input", source.input);
  const int rows = input.scores.count;
  call_checker call(on, rows, input.scores.width);
  call.reads_batch("the input", input);
  call.runs(chain, noise, chain_use::reads);
  call.arguments().require("windows: starts", source.bounds.starts);
  call.arguments().require("windows: lengths", source.bounds.lengths);
  run_job<operation::select>(
      on, chain, input, select_job{noise, source.bounds, check_index_outputs(call, out, rows, input.scores.width)});
}

template <class On, class Chain, batch_view Input>
void select_from(On& on, const Chain& chain, const Input& input, const rng& noise, const index_outputs& out) {
  select_from(on, chain, windowed_view<Input>{input, {}}, noise, out);
}

template <class On, class Chain, class Input>
void select_from(On& on, const Chain& chain, const pooled_view<Input>& source, const rng& noise,
                 const index_outputs& out) {
  const auto input = as_batch("input", source.input);
  const int width = input.scores.width;
  call_checker call(on, input.scores.count, width);
  call.reads_batch("the input", input);
  call.set_rows(1);
  call.runs(chain, noise, chain_use::reads);
  run_pooled(on, chain, input, source.by, {noise, {}, check_index_outputs(call, out, 1, width)});
}

template <class Source>
inline constexpr bool is_score_source = batch_view<Source>;

template <class Input>
inline constexpr bool is_score_source<windowed_view<Input>> = true;

template <class Input>
inline constexpr bool is_score_source<pooled_view<Input>> = true;

template <class Source>
concept score_source = is_score_source<Source>;

}  // namespace detail

/// Runs `chain` on each row of `source`, and lists the entries that it leaves.
///
/// `source` is a matrix, `first_rows(...)`, `windows(...)` or `pooled(...)`. A padding row gets empty lists. `noise`
/// gives stages their coin. A stage's state is read, and left as it is.
template <detail::place On, class Chain, detail::score_source Source>
void select(On&& on, const Chain& chain, const Source& source, const rng& noise, const index_outputs& out) {
  detail::select_from(on, chain, source, noise, out);
}

/// Selects with a chain that needs no noise.
template <detail::place On, class Chain, detail::score_source Source>
void select(On&& on, const Chain& chain, const Source& source, const index_outputs& out) {
  llmkit::select(on, chain, source, rng{}, out);
}

}  // namespace llmkit
