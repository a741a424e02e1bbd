// Calls to the CUDA runtime that throw when they fail.
#pragma once

#include <cuda_runtime_api.h>

#include <llmkit/core/errors.hpp>
#include <string_view>

namespace llmkit::detail {

inline void check_cuda(cudaError_t result, std::string_view doing) {
  if (result == cudaSuccess) return;
  (void)cudaGetLastError();  // it is reported here, and must not be blamed on the caller's next launch
  throw cuda_error(
      result, text_of("llmkit: ", doing, " failed: ", cudaGetErrorString(result), " (", cudaGetErrorName(result), ")"));
}

struct device_free {
  void operator()(void* memory) const { (void)cudaFree(memory); }
};

inline int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "finding a GPU");
  return device;
}

inline int device_attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "querying the device");
  return value;
}

/// Whether the current device can read and write an address.
inline bool device_reaches(const void* address) {
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, address), "looking up a pointer");
  if (attributes.type != cudaMemoryTypeUnregistered) return attributes.devicePointer != nullptr;
  return device_attribute(cudaDevAttrPageableMemoryAccess, current_device()) != 0;
}

}  // namespace llmkit::detail
