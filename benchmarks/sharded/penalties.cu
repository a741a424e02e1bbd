#include <algorithm>
#include <random>

#include "rank_cases.cuh"

namespace bench::sharded {

void time_penalties(rank_cases& cases) {
  constexpr int length = 2048;
  device_buffer<int> history;  // made by the first cell that is timed
  cases.line("presence penalty, top-k chain", [&](lk::gpu& on, const auto& logits, int* tokens) {
    if (!history) {
      std::vector<int> ids(std::size_t{most_rows} * length);
      std::ranges::generate(ids, [random = std::mt19937(1)]() mutable { return static_cast<int>(random() % vocab); });
      history = allocate<int>(ids.size());
      check(cudaMemcpy(history.get(), ids.data(), ids.size() * sizeof(int), cudaMemcpyDefault));
      check(cudaDeviceSynchronize());
    }
    const lk::history past{.tokens = lk::rows(history.get(), most_rows, length)};
    lk::sample(on, lk::presence_penalty(0.5f, past) | core_chain(), logits, noise, tokens);
  });
}

}  // namespace bench::sharded
