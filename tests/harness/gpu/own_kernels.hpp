// Kernels as a user would write them around the device functions.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <llmkit/sampling.hpp>

#include "backend/backend.hpp"

namespace llmkit_test {

using kernel_chain = decltype(lk::repetition_penalty(1, {}) | lk::temperature(1) | lk::top_k(0) | lk::top_p(1));

/// Team `t` of `teams` runs the rows `t`, `t + teams` and so on, one after the other in the same storage.
struct kernel_work {
  kernel_chain chain;
  lk::rng noise = {};
  const float* logits = nullptr;
  int rows = 0;
  int width = 0;
  bool copies_to_shared = false;  ///< Whether a block first writes its row to shared memory, and runs on that.
  bool with_logprob = true;
  std::byte* workspaces = nullptr;
  std::size_t workspace_size = 0;     ///< For each team.
  std::byte* warp_storage = nullptr;  ///< `team_storage_bytes()` for each warp.
  lk::drawn_token* drawn = nullptr;   ///< For each row, one for each thread of the team.
  float* left = nullptr;              ///< The rows that `apply` writes.
};

inline constexpr int max_own_threads = 256;

std::size_t team_storage_bytes();

void sample_in_blocks(cudaStream_t stream, int blocks, dim3 threads, const kernel_work& work);
void sample_in_warps(cudaStream_t stream, int blocks, int warps_each, const kernel_work& work);
void apply_in_blocks(cudaStream_t stream, int blocks, dim3 threads, const kernel_work& work);

}  // namespace llmkit_test
