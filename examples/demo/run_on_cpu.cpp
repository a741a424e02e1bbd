#include <cstdint>
#include <llmkit/llmkit.hpp>
#include <vector>

#include "run.hpp"

namespace demo {
namespace {

struct cpu_backend {
  template <class T>
  using vector = std::vector<T>;

  llmkit::cpu on;

  static void wait() {}  // calls on the CPU have finished when they return

  template <class T>
  static std::vector<T> to_host(const vector<T>& values, std::int64_t count) {
    return {values.begin(), values.begin() + count};
  }
};

}  // namespace

results run_on_cpu(const options& chosen, const npy::array& logits) {
  cpu_backend backend;
  return run(backend, chosen, logits);
}

}  // namespace demo
