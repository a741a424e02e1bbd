#include <thrust/copy.h>
#include <thrust/device_vector.h>

#include <cstdint>
#include <llmkit/llmkit.hpp>
#include <string>
#include <vector>

#include "run.hpp"

namespace demo {
namespace {

struct gpu_backend {
  llmkit::gpu on{cudaStreamLegacy};  // Thrust's stream, so that its copies are in order with our calls

  static void wait() {
    const cudaError_t status = cudaStreamSynchronize(cudaStreamLegacy);
    if (status != cudaSuccess) throw llmkit::cuda_error(status, cudaGetErrorString(status));
  }

  template <class T>
  static std::vector<T> to_host(const thrust::device_vector<T>& values, std::int64_t count) {
    std::vector<T> copy(count);
    thrust::copy_n(values.begin(), count, copy.begin());
    return copy;
  }
};

}  // namespace

gpu_search find_gpu() {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0) {
    return {.found = false, .description = "no NVIDIA driver is installed"};
  }
  cudaDeviceProp gpu{};
  if (const cudaError_t status = cudaGetDeviceProperties(&gpu, 0); status != cudaSuccess) {
    return {.found = false, .description = cudaGetErrorString(status)};
  }
  const std::string name = gpu.name;
  if (gpu.major * 10 + gpu.minor < 75) return {.found = false, .description = name + " is older than sm_75"};
  return {.found = true, .description = name};
}

results run_on_gpu(const options& chosen, const npy::array& logits) {
  gpu_backend backend;
  return run<thrust::device_vector>(backend, chosen, logits);
}

}  // namespace demo
