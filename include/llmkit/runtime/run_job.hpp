// Chooses the kernel for a call: one of `llmkit::compiled`, or one that this file compiles.
#pragma once

#include <concepts>
#include <llmkit/runtime/compiled.hpp>
#include <llmkit/runtime/launch_on_cpu.hpp>
#include <llmkit/runtime/launch_on_gpu.hpp>

namespace llmkit::detail {

/// Runs a job in the wide engine. A kernel that knows fewer types of stage is faster, so on a GPU a dynamic chain runs
/// in that of the first of `Tiers` that holds its stages, and else in the one for all.
template <class... Tiers, class On, class Chain, class T, class Job>
void launch_job(On& on, const Chain& chain, const batch<T>& input, const Job& job) {
  const demand wanted = demand_of(chain);
  const auto launch = [&](const auto& alike) { launcher<On>::rows(on, wanted, alike, input, job); };
  if constexpr (is_dynamic<Chain> && std::same_as<On, gpu>) {
    if ((use_as<Tiers>(chain, launch) || ...)) return;
  }
  use_by_stage_set(chain, launch);
}

/// Chooses a job's kernel. `select` and `route` specialise it: their common stages run in other engines, so they need
/// no tiers.
template <class Job>
struct job_kernels {
  template <class On, class Chain, class T>
  static void launch(On& on, const Chain& chain, const batch<T>& input, const Job& job) {
    launch_job<plain_stages, listing_stages>(on, chain, input, job);
  }
};

template <operation Operation, class On, class Chain, class T, class Job>
void run_job(On& on, const Chain& chain, const batch<T>& input, const Job& job) {
  if constexpr (runs_compiled<On, Operation, Chain, T>) {
    run_compiled(on, spliced_chain(chain), input, job);
  } else {
    job_kernels<Job>::launch(on, chain, input, job);
  }
}

/// Runs work that has no chain. A CPU's is small enough to compile where it is called.
template <class On, class Work>
void run_work(On& on, const block_grid& grid, const Work& work) {
  if constexpr (std::same_as<On, gpu> && is_compiled<On, operation::others>) {
    run_compiled(on, grid, work);
  } else {
    launcher<On>::blocks(on, grid, work);
  }
}

}  // namespace llmkit::detail
