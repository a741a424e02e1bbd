// A CUDA runtime of two devices that runs no kernel, keeps the documented rules, and fails on demand.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

struct CUstream_st {  // NOLINT(readability-identifier-naming): what a cudaStream_t points to
  int device = 0;
  bool is_capturing = false;
  int largest_cluster = 0;  ///< Without clusters, asking about them fails. A green context has smaller ones.
};

namespace llmkit_test {

struct scripted_runtime {
  static constexpr std::size_t static_shared_bytes = 1000;

  int current_device = 0;
  bool has_context = true;  ///< False on a new thread. Looking up a pointer makes none.
  std::size_t largest_allocation = SIZE_MAX;
  cudaError_t sticky_error = cudaSuccess;
  cudaError_t memset_result = cudaSuccess;
  std::map<const void*, int> architecture_of = {};  ///< For kernels; 90 if it is not listed.

  std::map<const void*, void*> registered = {};  ///< Host memory, with its address on the device.

  /// Whether another thread captures in global mode, and whether a call has spoilt that.
  bool other_thread_captures = false;
  bool has_spoilt_capture = false;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

  cudaError_t last_error = cudaSuccess;
  std::map<const void*, std::size_t> allocations = {};
  std::map<const void*, int> granted_shared_bytes = {};  ///< For kernels. A reset of the device clears it.
  std::set<const void*> granted_large_clusters = {};
  int launches = 0;
  int largest_cluster = 0;  ///< Of the current context.
  int cluster_queries = 0;
  int cluster_blocks = 0;  ///< Of the last launch.
};

extern scripted_runtime runtime;

}  // namespace llmkit_test
