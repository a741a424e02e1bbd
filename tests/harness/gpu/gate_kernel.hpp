// A gate's kernel as a user would write it, which routes in its epilogue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "backend/any_chain.hpp"

namespace llmkit_test {

inline constexpr int max_gate_experts = 256;

struct gate_work {
  router_chain chain;
  const float* logits = nullptr;
  int tokens = 0;
  int experts = 0;
  int k = 0;
  std::int64_t* ids = nullptr;
  float* weights = nullptr;
  lk::row_status* status = nullptr;
};

/// The warps of one block take the tokens in turn. Each writes its logits to shared memory, and routes from there.
void route_in_warps(cudaStream_t stream, const gate_work& work);

}  // namespace llmkit_test
