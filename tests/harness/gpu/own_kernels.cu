#include "backend/gpu_backend.hpp"
#include "gpu/own_kernels.hpp"

namespace llmkit_test {
namespace {

constexpr int warp_size = 32;

template <bool Draws>
__global__ void __launch_bounds__(max_own_threads) run_in_blocks(const __grid_constant__ kernel_work work) {
  __shared__ lk::team_storage storage;
  extern __shared__ float copied_row[];
  const int size = static_cast<int>(blockDim.x * blockDim.y);
  const int rank = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  const lk::this_block on{storage, work.workspaces + blockIdx.x * work.workspace_size, work.workspace_size};

  // No barrier here: the device functions bring their own.
  for (int index = static_cast<int>(blockIdx.x); index < work.rows; index += static_cast<int>(gridDim.x)) {
    const std::ptrdiff_t start = std::ptrdiff_t{index} * work.width;
    for (int id = rank; work.copies_to_shared && id < work.width; id += size) copied_row[id] = work.logits[start + id];
    const lk::single_row<float> row{work.copies_to_shared ? copied_row : work.logits + start, work.width, index};
    lk::drawn_token& drawn = work.drawn[index * size + rank];
    if constexpr (Draws) {
      drawn = lk::sample(on, work.chain, row, work.noise, {.logprob = work.with_logprob});
    } else {
      drawn.status = lk::apply(on, work.chain, row, work.noise, work.left + start);
    }
  }
}

__global__ void __launch_bounds__(max_own_threads) run_in_warps(const __grid_constant__ kernel_work work) {
  const int warps = static_cast<int>(gridDim.x * blockDim.x) / warp_size;
  const int warp = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) / warp_size;
  lk::team_storage& storage = reinterpret_cast<lk::team_storage*>(work.warp_storage)[warp];
  const lk::this_warp on{storage, work.workspaces + warp * work.workspace_size, work.workspace_size};
  for (int index = warp; index < work.rows; index += warps) {
    const lk::single_row<float> row{work.logits + std::ptrdiff_t{index} * work.width, work.width, index};
    work.drawn[index * warp_size + threadIdx.x % warp_size] =
        lk::sample(on, work.chain, row, work.noise, {.logprob = work.with_logprob});
  }
}

template <bool Draws>
void launch_blocks(cudaStream_t stream, int blocks, dim3 threads, const kernel_work& work) {
  const int row_bytes = work.copies_to_shared ? work.width * static_cast<int>(sizeof(float)) : 0;
  expect_success(cudaFuncSetAttribute(run_in_blocks<Draws>, cudaFuncAttributeMaxDynamicSharedMemorySize, row_bytes));
  run_in_blocks<Draws><<<blocks, threads, row_bytes, stream>>>(work);
  expect_success(cudaGetLastError());
}

}  // namespace

std::size_t team_storage_bytes() { return sizeof(lk::team_storage); }

void sample_in_blocks(cudaStream_t stream, int blocks, dim3 threads, const kernel_work& work) {
  launch_blocks<true>(stream, blocks, threads, work);
}

void apply_in_blocks(cudaStream_t stream, int blocks, dim3 threads, const kernel_work& work) {
  launch_blocks<false>(stream, blocks, threads, work);
}

void sample_in_warps(cudaStream_t stream, int blocks, int warps_each, const kernel_work& work) {
  run_in_warps<<<blocks, warps_each * warp_size, 0, stream>>>(work);
  expect_success(cudaGetLastError());
}

}  // namespace llmkit_test
