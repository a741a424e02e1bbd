// Finds the function that was compiled for the types which a backend's interface erased.
#pragma once

#include <utility>
#include <vector>

#include "backend/backend.hpp"

namespace llmkit_test {

/// Runs the call and returns true, if it has the types that this function was compiled for.
template <class On>
using compiled_call = bool (*)(On& on, const any_chain& chain, const any_input& input, const any_call& call);

/// Those that are linked into this program. `compile_call.hpp` adds them before `main`.
template <class On>
std::vector<compiled_call<On>>& compiled_calls() {
  static std::vector<compiled_call<On>> calls;
  return calls;
}

template <class On>
bool dispatch(On& on, const any_chain& chain, const any_input& input, const any_call& call) {
  for (const compiled_call<On> candidate : compiled_calls<On>()) {
    if (candidate(on, chain, input, call)) return true;
  }
  return false;
}

/// The backend of any place that works in host memory.
template <class On>
class host_backend_for final : public host_backend {
 public:
  explicit host_backend_for(On on = {}) : on_(std::move(on)) {}

  void call(const expert_call& operation) override { run_expert_call(on_, operation); }
  void call(const index_call& operation) override { run_index_call(on_, operation); }
  void call(const decode_call& operation) override { run_decode_call(on_, operation); }

  [[nodiscard]] bool checks_memory() const override { return lk::detail::executor<On>::facts(on_).is_host; }

  On& place() { return on_; }

 private:
  bool try_run(const any_chain& chain, const any_input& input, const any_call& call) override {
    return dispatch(on_, chain, input, call);
  }

  On on_;
};

}  // namespace llmkit_test
