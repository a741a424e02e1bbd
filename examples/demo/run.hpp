// The demo's calls to llmkit. They are written once: only the memory differs between the CPU and the GPU.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <llmkit/llmkit.hpp>
#include <string>
#include <vector>

#include "npy.hpp"
#include "options.hpp"

namespace demo {

/// All but the time are for the rows that are shown.
struct results {
  std::vector<float> scores;            ///< [row][id], as the chain leaves them.
  std::vector<std::vector<int>> draws;  ///< [step][row]
  double microseconds_per_call = 0;
};

struct gpu_search {
  bool found = false;
  std::string description;  ///< The GPU's name, or why there is none.
};

gpu_search find_gpu();

results run_on_cpu(const options& chosen, const npy::array& logits);
results run_on_gpu(const options& chosen, const npy::array& logits);

/// Makes calls back to back, twice as many each time, until a run is long enough to time.
template <class Call, class Wait>
double microseconds_per_call(Call call, Wait wait) {
  using clock = std::chrono::steady_clock;
  call(0);  // the first call allocates scratch memory
  wait();
  for (int calls = 1;; calls *= 2) {
    const auto start = clock::now();
    for (int step = 0; step < calls; ++step) call(step);
    wait();
    const std::chrono::duration<double, std::micro> elapsed = clock::now() - start;
    if (elapsed > std::chrono::milliseconds(100)) return elapsed.count() / calls;
  }
}

/// `Backend` has the member `on`, a `vector<T>` in the memory that `on` reads, `to_host(vector, count)` and `wait()`.
template <class Backend>
results run(Backend& backend, const options& chosen, const npy::array& array) {
  namespace lk = llmkit;
  const std::int64_t vocab = array.width();
  const std::int64_t shown = std::min<std::int64_t>(array.rows(), chosen.rows_shown);

  const typename Backend::template vector<float> logits = array.values;
  typename Backend::template vector<float> scores(shown * vocab);
  typename Backend::template vector<int> tokens(array.rows());
  const auto sample = [&](std::int64_t count, int step) {
    const lk::rng rng{.seed = chosen.seed, .step = step};
    lk::sample(backend.on, chosen.chain, lk::rows(logits, count, vocab), rng, tokens);
  };

  results found;
  lk::apply(backend.on, chosen.chain, lk::rows(logits, shown, vocab), lk::rows(scores, shown, vocab));
  found.scores = backend.to_host(scores, shown * vocab);

  for (int step = 0; step < chosen.draws; ++step) {
    sample(shown, step);
    found.draws.push_back(backend.to_host(tokens, shown));
  }

  found.microseconds_per_call =
      microseconds_per_call([&](int step) { sample(array.rows(), step); }, [&] { backend.wait(); });
  return found;
}

}  // namespace demo
