// What a launch must know of its kernel, remembered from the last launch.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/runtime/cluster_counts.hpp>
#include <llmkit/runtime/cuda_calls.hpp>

namespace llmkit::detail {

inline cudaLaunchAttribute cluster_attribute(dim3 shape) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {shape.x, shape.y, shape.z};
  return attribute;
}

class loaded_kernel {
 public:
  /// Comes before each launch. It compares the address, since each library in a process may have its own copy of a
  /// kernel, built for other architectures, while all share this object.
  loaded_kernel& find(int device, const void* kernel) {
    if (device != device_ || kernel != kernel_) load(device, kernel);
    return *this;
  }

  /// Asks for what no kernel gets unasked: every time, since `cudaDeviceReset` undoes it, and always all, so that
  /// threads cannot disagree.
  void opt_in(std::size_t dynamic_bytes, int cluster_blocks) const {
    if (static_cast<std::size_t>(static_bytes_) + dynamic_bytes > unasked_bytes) {
      check_cuda(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, spare_bytes_),
                 "giving the kernel its shared memory");
    }
    if (cluster_blocks > unasked_cluster_blocks)
      check_cuda(allow_large_clusters(), "allowing the kernel large clusters");
  }

  /// The largest size up to `most` of which the stream's GPU runs this many clusters at once, or 1.
  int largest_cluster(cudaStream_t stream, int clusters, int most) {
    if (architecture_ < 90) return 1;
    int blocks = smaller(most, max_cluster_blocks);
    for (; blocks > 1; --blocks) {
      const auto query = [&] { return query_clusters(stream, blocks); };
      if (clusters_at_once_.get({kernel_, stream, device_}, blocks, query) >= clusters) break;
    }
    return blocks;
  }

  /// For after a failed launch: a stream's handle may have passed to a context with less of the GPU.
  void forget_clusters() { clusters_at_once_ = {}; }

  /// Whether it may start while the previous kernel ends, which saves about 0.3 microseconds. Code for sm_90 and newer
  /// waits for that one itself.
  [[nodiscard]] bool may_start_early() const { return architecture_ >= 90; }

 private:
  static constexpr std::size_t unasked_bytes = 48 << 10;
  static constexpr int unasked_cluster_blocks = 8;

  /// It asks for all shared memory, so that each block counts as a whole multiprocessor. Asking about a stream may
  /// spoil its capture, so the current context stands in for it then.
  [[nodiscard]] int query_clusters(cudaStream_t stream, int blocks) const {
    const auto bytes = static_cast<std::size_t>(spare_bytes_);
    const dim3 shape(static_cast<unsigned>(blocks));
    cudaLaunchAttribute cluster = cluster_attribute(shape);
    const cudaLaunchConfig_t config{shape, dim3(32), bytes, is_capturing(stream) ? nullptr : stream, &cluster, 1};
    const relaxed_capture_mode relaxed;
    opt_in(bytes, 1);
    int count = 0;
    const bool is_allowed = blocks <= unasked_cluster_blocks || allow_large_clusters() == cudaSuccess;
    if (is_allowed && cudaOccupancyMaxActiveClusters(&count, kernel_, &config) == cudaSuccess) return count;
    (void)cudaGetLastError();  // a GPU that has no such clusters reports an error
    return 0;
  }

  [[nodiscard]] cudaError_t allow_large_clusters() const {
    return cudaFuncSetAttribute(kernel_, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }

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
  cluster_counts clusters_at_once_;
};

}  // namespace llmkit::detail
