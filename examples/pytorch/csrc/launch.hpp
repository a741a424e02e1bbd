// Runs a call where its tensors are.
#pragma once

#include <ATen/ops/empty.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "argument.hpp"
#include "calls.hpp"

#if LLMKIT_TORCH_CUDA
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#endif

namespace llmkit_torch {

template <class On, class Call>
void run_on(On& on, const argument& scores, const inputs& in, const Call& call) {
  const at::ScalarType type = scores.tensor.scalar_type();
  if (type == at::kHalf) return run<__half>(on, in, call);
  if (type == at::kBFloat16) return run<__nv_bfloat16>(on, in, call);
  scores.require_type(type == at::kFloat, "float32, float16 or bfloat16");
  run<float>(on, in, call);
}

template <class Call>
void launch(const argument& scores, const inputs& in, const Call& call) {
  const at::Device device = scores.tensor.device();
#if LLMKIT_TORCH_CUDA
  if (device.is_cuda()) {
    const c10::cuda::CUDAGuard guard(device);
    // The scratch may be freed while the kernel runs: the allocator gives it only to later work on the same stream.
    // In a capture it comes from the graph's own pool.
    const std::size_t bytes = lk::scratch_bytes(in.chain, in.rows, in.width);
    const at::Tensor scratch = at::empty({static_cast<std::int64_t>(bytes)}, at::device(device).dtype(at::kByte));
    lk::gpu on{c10::cuda::getCurrentCUDAStream(), std::span(scratch.mutable_data_ptr<std::uint8_t>(), bytes)};
    return run_on(on, scores, in, call);
  }
#endif
  require(device.is_cpu(), scores.name, " is on ", device, ", but llmkit_torch was built for ",
          LLMKIT_TORCH_CUDA ? "the CPU and CUDA" : "the CPU alone");
  thread_local lk::cpu on;
  run_on(on, scores, in, call);
}

}  // namespace llmkit_torch
