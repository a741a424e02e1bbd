#include "runtime/scripted/scripted_runtime.hpp"

#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

llmkit_test::scripted_runtime llmkit_test::runtime;

namespace {

using llmkit_test::runtime;

constexpr int multiprocessors = 40;

cudaError_t report(cudaError_t result) {
  if (result != cudaSuccess) runtime.last_error = result;
  return result;
}

/// For the calls that a capture forbids.
cudaError_t unsafe_call() {
  runtime.has_context = true;
  if (!runtime.other_thread_captures || runtime.capture_mode == cudaStreamCaptureModeRelaxed) {
    return report(runtime.sticky_error);
  }
  runtime.has_spoilt_capture = true;
  return report(cudaErrorStreamCaptureUnsupported);
}

int cluster_blocks_of(const cudaLaunchConfig_t& config) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id != cudaLaunchAttributeClusterDimension) continue;
    return static_cast<int>(attribute.val.clusterDim.x * attribute.val.clusterDim.y);
  }
  return 1;
}

bool allows_cluster(const cudaLaunchConfig_t& config, const void* kernel) {
  const int blocks = cluster_blocks_of(config);
  const int largest = config.stream != nullptr ? config.stream->largest_cluster : runtime.largest_cluster;
  return blocks <= largest && (blocks <= 8 || runtime.granted_large_clusters.contains(kernel));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker asks for these names
extern "C" {

cudaError_t __wrap_cudaGetLastError() { return std::exchange(runtime.last_error, runtime.sticky_error); }

cudaError_t __wrap_cudaGetDevice(int* device) {
  *device = runtime.current_device;
  return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  const std::map<cudaDeviceAttr, int> of_turing{{cudaDevAttrMultiProcessorCount, multiprocessors},
                                                {cudaDevAttrComputeCapabilityMajor, 7},
                                                {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 64 << 10},
                                                {cudaDevAttrMaxSharedMemoryPerBlockOptin, 64 << 10},
                                                {cudaDevAttrPageableMemoryAccess, 0}};
  *value = of_turing.at(attribute);
  return cudaSuccess;
}

cudaError_t __wrap_cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, runtime.capture_mode);
  return cudaSuccess;
}

cudaError_t __wrap_cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{runtime.current_device};
  return cudaSuccess;
}

cudaError_t __wrap_cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t __wrap_cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = stream->is_capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return report(runtime.sticky_error);
}

cudaError_t __wrap_cudaStreamGetDevice(cudaStream_t stream, int* device) {
  if (stream->is_capturing) {
    runtime.has_spoilt_capture = true;
    return report(cudaErrorStreamCaptureUnsupported);
  }
  *device = stream->device;
  return cudaSuccess;
}

cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t /*stream*/) { return unsafe_call(); }

cudaError_t __wrap_cudaMalloc(void** memory, std::size_t bytes) {
  if (const cudaError_t result = unsafe_call(); result != cudaSuccess) return result;
  if (bytes > runtime.largest_allocation) return report(cudaErrorMemoryAllocation);
  *memory = std::calloc(bytes, 1);
  runtime.allocations[*memory] = bytes;
  return cudaSuccess;
}

cudaError_t __wrap_cudaFree(void* memory) {
  const cudaError_t result = unsafe_call();
  if (result == cudaErrorStreamCaptureUnsupported) return result;
  runtime.allocations.erase(memory);
  std::free(memory);
  return result;
}

cudaError_t __wrap_cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t /*stream*/) {
  std::memset(memory, value, bytes);
  return report(runtime.memset_result);
}

cudaError_t __wrap_cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                                   cudaStream_t /*stream*/) {
  std::memcpy(to, from, bytes);
  return report(runtime.sticky_error);
}

cudaError_t __wrap_cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  *attributes = {};
  attributes->type = cudaMemoryTypeDevice;
  attributes->devicePointer = runtime.has_context ? const_cast<void*>(address) : nullptr;
  if (runtime.registered.contains(address)) {
    attributes->type = cudaMemoryTypeHost;
    attributes->devicePointer = runtime.registered[address];
  }
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  *attributes = {};
  attributes->sharedSizeBytes = llmkit_test::scripted_runtime::static_shared_bytes;
  attributes->ptxVersion = runtime.architecture_of.contains(kernel) ? runtime.architecture_of[kernel] : 90;
  return report(runtime.sticky_error);
}

cudaError_t __wrap_cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) runtime.granted_shared_bytes[kernel] = value;
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) runtime.granted_large_clusters.insert(kernel);
  return report(runtime.sticky_error);
}

cudaError_t __wrap_cudaOccupancyMaxActiveClusters(int* count, const void* kernel, const cudaLaunchConfig_t* config) {
  ++runtime.cluster_queries;
  if (config->stream != nullptr && config->stream->is_capturing) runtime.has_spoilt_capture = true;
  if (!allows_cluster(*config, kernel)) return report(cudaErrorInvalidClusterSize);
  *count = multiprocessors / cluster_blocks_of(*config);
  return report(runtime.sticky_error);
}

cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** /*arguments*/) {
  if (runtime.sticky_error != cudaSuccess) return report(runtime.sticky_error);
  const bool must_ask = llmkit_test::scripted_runtime::static_shared_bytes + config->dynamicSmemBytes > 48 << 10;
  if (must_ask && std::cmp_greater(config->dynamicSmemBytes, runtime.granted_shared_bytes[kernel])) {
    return report(cudaErrorInvalidValue);
  }
  runtime.cluster_blocks = cluster_blocks_of(*config);
  if (runtime.cluster_blocks > 1 && !allows_cluster(*config, kernel)) return report(cudaErrorInvalidClusterSize);
  ++runtime.launches;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
