// Calls to the CUDA runtime that throw when they fail.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <llmkit/core/errors.hpp>
#include <memory>
#include <string_view>

namespace llmkit::detail {

inline void check_cuda(cudaError_t result, std::string_view doing) {
  if (result == cudaSuccess) return;
  (void)cudaGetLastError();  // it is reported here, and must not be blamed on the caller's next launch
  throw cuda_error(
      result, text_of("llmkit: ", doing, " failed: ", cudaGetErrorString(result), " (", cudaGetErrorName(result), ")"));
}

/// While it lives, this thread may allocate, free and wait without spoiling a capture on another stream.
class relaxed_capture_mode {
 public:
  relaxed_capture_mode() { (void)cudaThreadExchangeStreamCaptureMode(&other_); }
  relaxed_capture_mode(const relaxed_capture_mode&) = delete;
  relaxed_capture_mode& operator=(const relaxed_capture_mode&) = delete;
  ~relaxed_capture_mode() { (void)cudaThreadExchangeStreamCaptureMode(&other_); }

 private:
  cudaStreamCaptureMode other_ = cudaStreamCaptureModeRelaxed;
};

struct device_free {
  void operator()(void* memory) const {
    const relaxed_capture_mode relaxed;
    (void)cudaFree(memory);
  }
};

using device_memory = std::unique_ptr<void, device_free>;

inline device_memory allocate_on_device(std::size_t bytes) {
  const relaxed_capture_mode relaxed;
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), text_of("allocating ", bytes, " bytes"));
  return device_memory(memory);
}

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check_cuda(cudaStreamIsCapturing(stream, &capture), "asking whether the stream is being captured");
  return capture != cudaStreamCaptureStatusNone;
}

inline void wait_for_stream(cudaStream_t stream) {
  const relaxed_capture_mode relaxed;
  check_cuda(cudaStreamSynchronize(stream), "waiting for the stream");
}

inline int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "finding a GPU");
  return device;
}

/// `owner` names what was made on `device`.
inline void require_current(int device, std::string_view owner) {
  const int current = current_device();
  if (current != device) refuse(owner, " was made on device ", device, ", but device ", current, " is current");
}

/// A stream that is being captured cannot be asked, nor can a driver before 12.8. Such a stream passes.
inline void require_stream_of(int device, cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread || is_capturing(stream)) return;
  const relaxed_capture_mode relaxed;
  int own = device;
  if (cudaStreamGetDevice(stream, &own) != cudaSuccess) (void)cudaGetLastError();
  if (own != device) refuse("the stream belongs to device ", own, ", but device ", device, " is current");
}

inline int device_attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "querying the device");
  return value;
}

inline cudaPointerAttributes attributes_of(const void* address) {
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, address), "looking up a pointer");
  return attributes;
}

/// Null if the current device can read and write at an address; or else the end of a message that says why not.
inline const char* why_unreachable(const void* address) {
  constexpr const char* out_of_reach = " points to host memory, or another GPU's, that this GPU cannot reach";
  cudaPointerAttributes attributes = attributes_of(address);
  if (attributes.type != cudaMemoryTypeUnregistered && attributes.devicePointer == nullptr) {
    // A thread that has not used CUDA has no context to reach anything from. Freeing nothing gives it one.
    device_free{}(nullptr);
    attributes = attributes_of(address);
  }
  if (attributes.type == cudaMemoryTypeUnregistered) {
    return device_attribute(cudaDevAttrPageableMemoryAccess, current_device()) != 0 ? nullptr : out_of_reach;
  }
  if (attributes.devicePointer == nullptr) return out_of_reach;
  if (attributes.type != cudaMemoryTypeHost || attributes.devicePointer == address) return nullptr;
  return " is registered host memory that this GPU sees at another address; pass what cudaHostGetDevicePointer gives";
}

}  // namespace llmkit::detail
