// Chooses the kernel that routes a batch.
#pragma once

#include <concepts>
#include <cstddef>
#include <llmkit/kernels/route.hpp>
#include <llmkit/runtime/fitted_router.hpp>
#include <llmkit/runtime/run_job.hpp>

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
  launcher<On>::blocks(on, block_grid{blocks, warps, warps * sizeof(typename work::storage)}, work{input, job, chain});
}

/// `KnownWidth` is that of the view's type, or 0. It spares the compiler all kernels but one.
template <std::size_t KnownWidth, class On, class Chain, class T>
void launch_route(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
  constexpr bool is_narrow = KnownWidth > 0 && KnownWidth <= max_narrow_width;
  constexpr int most = is_narrow ? narrow_capacity_for(KnownWidth) : max_narrow_width;
  constexpr int least = is_narrow || !has_warps<On> ? most : narrow_capacity_for(1);
  [[maybe_unused]] const bool fits = input.scores.width <= max_narrow_width;
  [[maybe_unused]] const auto run_narrow = [&](const auto& alike) {
    run_narrow_route<least, most>(on, alike, input, job);
  };
  if constexpr (KnownWidth <= max_narrow_width && is_dynamic<Chain>) {
    const auto run_fitted = [&](const router_array& stages) { run_narrow(fitted_router(stages)); };
    if (fits && use_as<routing_stages>(chain, run_fitted)) return;
  } else if constexpr (KnownWidth <= max_narrow_width && runs_narrow<Chain>) {
    if (fits) return run_narrow(chain);
  }
  if constexpr (!(is_narrow && runs_narrow<Chain>)) launch_job(on, chain, input, job);
}

template <>
struct job_kernels<route_job> {
  template <class On, class Chain, class T>
  static void launch(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
    launch_route<0>(on, chain, input, job);
  }
};

/// As straight code a static router is faster than any kernel of `llmkit::compiled`, so nvcc still compiles it.
template <class On, class Chain>
concept keeps_own_router = is_nvcc && std::same_as<On, gpu> && is_straight<Chain>;

template <std::size_t KnownWidth, class On, class Chain, class T>
void run_route(On& on, const Chain& chain, const batch<T>& input, const route_job& job) {
  if constexpr (runs_compiled<On, operation::route, Chain, T> && !keeps_own_router<On, Chain>) {
    run_job<operation::route>(on, chain, input, job);
  } else {
    launch_route<KnownWidth>(on, chain, input, job);
  }
}

template <class View>
inline constexpr std::size_t known_width =
    View::static_extent(1) == cuda::std::dynamic_extent ? 0 : View::static_extent(1);

template <class View>
inline constexpr std::size_t known_width<padded_view<View>> = known_width<View>;

}  // namespace llmkit::detail
