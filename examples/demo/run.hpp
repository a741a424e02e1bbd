// The demo's calls to llmkit. They are written once: only the memory differs between the CPU and the GPU.
#pragma once

#include <chrono>
#include <cstdint>
#include <llmkit/llmkit.hpp>

#include "chain.hpp"
#include "npy.hpp"
#include "options.hpp"
#include "results.hpp"

namespace demo {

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

/// `Backend` has the member `on`, `to_host(vector, count)` and `wait()`. A `Vector` lies in the memory that `on` reads.
template <template <class...> class Vector, class Backend>
results run(Backend& backend, const options& chosen, const npy::array& array) {
  namespace lk = llmkit;
  const std::int64_t shown = rows_shown(chosen, array);

  const owning_chain<Vector> chain(backend.on, chosen, array.rows());
  const Vector<float> logits = array.values;
  Vector<int> tokens(array.rows());
  const auto sample = [&](std::int64_t count, int step) {
    const lk::rng rng{.seed = chosen.seed, .step = step};
    lk::sample(backend.on, chain.get(), lk::rows(logits, count, array.width()), rng, tokens);
  };

  results found;
  for (int step = 0; step < chosen.draws; ++step) {
    sample(shown, step);
    found.draws.push_back(backend.to_host(tokens, shown));
  }

  found.microseconds_per_call =
      microseconds_per_call([&](int step) { sample(array.rows(), step); }, [&] { backend.wait(); });
  return found;
}

}  // namespace demo
