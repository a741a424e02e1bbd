// What a launch must know of its kernel, remembered from the last launch.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <llmkit/runtime/cuda_calls.hpp>

namespace llmkit::detail {

class loaded_kernel {
 public:
  /// Comes before each launch. It compares the address, since each library in a process may have its own copy of a
  /// kernel, built for other architectures, while all share this object.
  void prepare(int device, const void* kernel, std::size_t dynamic_bytes) {
    if (device != device_ || kernel != kernel_) load(device, kernel);
    // Every time, since `cudaDeviceReset` undoes it; and always all, so that threads cannot disagree.
    if (static_cast<std::size_t>(static_bytes_) + dynamic_bytes > unasked_bytes) {
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, spare_bytes_),
                 "giving the kernel its shared memory");
    }
  }

  /// Whether it may start while the previous kernel ends, which saves about 0.3 microseconds. Code for sm_90 and newer
  /// waits for that one itself.
  [[nodiscard]] bool may_start_early() const { return architecture_ >= 90; }

 private:
  static constexpr std::size_t unasked_bytes = 48 << 10;

  void load(int device, const void* kernel) {
    cudaFuncAttributes compiled{};
    check_cuda(cudaFuncGetAttributes(&compiled, kernel), "loading the kernel");
    const int most_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    device_ = device;
    kernel_ = kernel;
    architecture_ = compiled.ptxVersion;
    static_bytes_ = static_cast<int>(compiled.sharedSizeBytes);
    spare_bytes_ = most_bytes - static_bytes_;
  }

  int device_ = -1;
  const void* kernel_ = nullptr;
  int architecture_ = 0;
  int static_bytes_ = 0;
  int spare_bytes_ = 0;
};

}  // namespace llmkit::detail
