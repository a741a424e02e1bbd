// A chain for each row, in device memory.
#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "chains.cuh"

namespace bench {
namespace {

/// The rows take the kinds in turn.
void time_batch(sampling_cases& cases, inputs& in, const workload& work, const std::vector<kind>& mix) {
  std::vector<lk::dynamic_chain> chains(most_rows);
  for (std::size_t row = 0; row < chains.size(); ++row) chains[row] = mix[row % mix.size()].chain;
  const lk::row_chains each(lk::per_row(in.copy_of(chains)), 2048);

  // A refused row would be fast.
  auto* tokens = in.zeroed<int>(most_rows);
  auto* status = in.zeroed<lk::row_status>(most_rows);
  const auto require_draws = [=](lk::gpu& on, const lk::row_span<float>& logits, int step) {
    lk::sample(on, each, logits, noise_at(step), {.tokens = tokens, .status = status});
    std::vector<lk::row_status> seen(logits.extent(0));
    check(cudaMemcpy(seen.data(), status, seen.size() * sizeof(lk::row_status), cudaMemcpyDefault));
    if (std::ranges::count(seen, lk::row_status::ok) != logits.extent(0)) {
      throw std::runtime_error("row_chains drew no token for some row");
    }
  };
  cases.time(work, sampling(in, each), require_draws);
}

}  // namespace

void time_row_chains(sampling_cases& cases, inputs& in) {
  const std::vector<kind> all = kinds(in);
  relative_target near_the_slowest{.times = 1.2f};
  for (const kind& one : all) {
    near_the_slowest.cases.push_back("row_chains: " + one.name);
    time_batch(cases, in, {near_the_slowest.cases.back()}, {one});
  }
  time_batch(cases, in, {.name = "row_chains: mixed", .relative = near_the_slowest}, all);
}

}  // namespace bench
