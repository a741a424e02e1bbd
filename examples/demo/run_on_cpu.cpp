#include <cstdint>
#include <llmkit/llmkit.hpp>
#include <vector>

#include "run.hpp"

namespace demo {
namespace {

struct cpu_backend {
  llmkit::cpu on;

  static void wait() {}  // calls on the CPU have finished when they return

  template <class T>
  static std::vector<T> to_host(const std::vector<T>& values, std::int64_t count) {
    return {values.begin(), values.begin() + count};
  }
};

}  // namespace

std::vector<float> scores_left(const options& chosen, const npy::array& logits) {
  namespace lk = llmkit;
  const std::int64_t shown = rows_shown(chosen, logits);
  lk::cpu on;
  const owning_chain<std::vector> chain(on, chosen, shown);
  std::vector<float> scores(shown * logits.width());
  lk::apply(on, chain.get(), lk::rows(logits.values, shown, logits.width()), lk::rng{.seed = chosen.seed, .step = 0},
            lk::rows(scores, shown, logits.width()));
  return scores;
}

results run_on_cpu(const options& chosen, const npy::array& logits) {
  cpu_backend backend;
  return run<std::vector>(backend, chosen, logits);
}

}  // namespace demo
