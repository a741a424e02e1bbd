// Chooses the kernel that routes a batch.
#pragma once

#include <concepts>
#include <cstddef>
#include <cuda/std/mdspan>
#include <llmkit/kernels/route.hpp>
#include <llmkit/runtime/executor.hpp>
#include <llmkit/stages/dynamic_chain.hpp>

namespace llmkit::detail {

/// Runs the narrow engine with the least of the capacities from `Least` to `Most` that holds the rows.
template <int Least, int Most, class On, class Chain, class T>
void run_narrow_route(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
  if constexpr (Least < Most) {
    if (input.scores.width > Least) return run_narrow_route<2 * Least, Most>(on, chain, input, job);
  }
  using work = narrow_route_work<Least, Chain, T>;
  constexpr int warps = warps_on<On>(work::max_threads);
  const int blocks = (input.scores.count + warps - 1) / warps;
  executor<On>::run(on, block_grid{blocks, warps, warps * sizeof(typename work::storage)}, work{input, job, chain});
}

/// `KnownWidth` is that of the view's type, or 0. It spares the compiler all kernels but one.
template <std::size_t KnownWidth, class On, class Chain, class T>
void run_route(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
  constexpr bool is_narrow = KnownWidth > 0 && KnownWidth <= max_narrow_width;
  constexpr int most = is_narrow ? narrow_capacity_for(KnownWidth) : max_narrow_width;
  constexpr int least = is_narrow || !has_warps<On> ? most : narrow_capacity_for(1);
  [[maybe_unused]] const bool fits = input.scores.width <= max_narrow_width;
  [[maybe_unused]] const auto run_narrow = [&](const auto& alike) {
    run_narrow_route<least, most>(on, alike, input, job);
  };
  if constexpr (KnownWidth <= max_narrow_width && std::same_as<Chain, dynamic_chain>) {
    if (fits && link_traits<Chain>::template use_as<routing_stages>(chain, run_narrow)) return;
  } else if constexpr (KnownWidth <= max_narrow_width && runs_narrow<Chain>) {
    if (fits) return run_narrow(chain);
  }
  if constexpr (!(is_narrow && runs_narrow<Chain>)) executor<On>::run(on, llmkit::chain(chain), input, job);
}

template <class View>
inline constexpr std::size_t known_width =
    View::static_extent(1) == cuda::std::dynamic_extent ? 0 : View::static_extent(1);

template <class View>
inline constexpr std::size_t known_width<padded_view<View>> = known_width<View>;

}  // namespace llmkit::detail
