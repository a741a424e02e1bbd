// Lists the entries that a chain leaves.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/kernels/pooling.hpp>
#include <llmkit/kernels/select_wide.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/ops/check_indices.hpp>
#include <llmkit/runtime/run_counted.hpp>
#include <llmkit/stages/dynamic_chain.hpp>

namespace llmkit {
namespace detail {

template <class On, class Chain, class T>
void run_select(On& on, const Chain& chain, const batch<T>& input, const select_job& job,
                [[maybe_unused]] std::byte* scratch = nullptr) {
  [[maybe_unused]] const auto by_counting = [&]<class Alike>(const Alike& alike) {
    run_counted(on, chain_source<Alike, T>{input, job.bounds, job.noise, alike}, job.targets, scratch);
  };
  if constexpr (runs_by_counting<Chain>) {
    by_counting(chain);
  } else {
    if constexpr (std::same_as<Chain, dynamic_chain>) {
      if (link_traits<Chain>::template use_as<counting_stages>(chain, by_counting)) return;
    }
    executor<On>::run(on, llmkit::chain(chain), input, job);
  }
}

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
  run_select(on, chain, input, {noise, source.bounds, check_index_outputs(call, out, rows, input.scores.width)});
}

template <class On, class Chain, batch_view Input>
void select_from(On& on, const Chain& chain, const Input& input, const rng& noise, const index_outputs& out) {
  select_from(on, chain, windowed_view<Input>{input, {}}, noise, out);
}

template <class On, class Chain, class Input>
void select_from(On& on, const Chain& chain, const pooled_view<Input>& source, const rng& noise,
                 const index_outputs& out) {
  using place = executor<On>;
  const auto input = as_batch("input", source.input);
  const int width = input.scores.width;
  call_checker call(on, input.scores.count, width);
  call.reads_batch("the input", input);
  call.set_rows(1);
  call.runs(chain, noise, chain_use::reads);
  index_targets targets = check_index_outputs(call, out, 1, width);

  const demand wanted = demand_of(chain);
  std::byte* scratch = aligned_scratch(on, pooled_scratch_bytes(wanted, width, has_warps<On>));
  auto* row = reinterpret_cast<float*>(scratch + pooled_row_offset(wanted, width, has_warps<On>));
  auto* nan_flags = reinterpret_cast<std::uint32_t*>(row + std::ptrdiff_t{tiles_in(width)} * tile_width);
  if (out.status.given()) targets.nan_flags = nan_flags;

  using work = pool_work<typename decltype(input)::score>;
  place::run(on,
             block_grid{tiles_in(width), has_warps<On> ? work::warps_for(input.scores.count) : 1, work::block_bytes},
             work{input, source.by, row, nan_flags});
  run_select(on, chain, batch<float>{{row, width, 1, width}}, {noise, {}, targets}, scratch);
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
