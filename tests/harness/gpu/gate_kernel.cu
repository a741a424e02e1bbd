#include "backend/gpu_backend.hpp"
#include "gpu/gate_kernel.hpp"

namespace llmkit_test {
namespace {

constexpr int warps = 3;

__global__ void gate(const __grid_constant__ gate_work work) {
  __shared__ lk::route_storage<max_gate_experts> storage[warps];
  __shared__ float logits[warps][max_gate_experts];
  __shared__ std::int64_t ids[warps][max_gate_experts];
  const auto warp = static_cast<int>(threadIdx.y);
  const auto lane = static_cast<int>(threadIdx.x);

  // No barrier here: the device function brings its own. Lanes read what others wrote.
  for (int token = warp; token < work.tokens; token += warps) {
    for (int id = 31 - lane; id < min(work.experts, max_gate_experts); id += 32) {
      logits[warp][id] = work.logits[token * work.experts + id];
    }
    const lk::row_status status =
        lk::route(storage[warp], work.chain, lk::single_row<float>{logits[warp], work.experts, token}, work.k,
                  ids[warp], work.weights + std::ptrdiff_t{token} * work.k);
    if (lane == token % 32) work.status[token] = status;
    if (lk::has(status, lk::row_status::refused)) continue;
    for (int i = 31 - lane; i < work.k; i += 32) work.ids[token * work.k + i] = ids[warp][i];
  }
}

}  // namespace

void route_in_warps(cudaStream_t stream, const gate_work& work) {
  gate<<<1, dim3(32, warps), 0, stream>>>(work);
  expect_success(cudaGetLastError());
}

}  // namespace llmkit_test
