// How many clusters of each size a GPU runs at once, remembered because CUDA takes microseconds to say.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/launch_shape.hpp>

namespace llmkit::detail {

/// It has no destructor, so that a thread's copy still serves calls from the destructors of globals.
class cluster_counts {
 public:
  /// The stream matters, since that of a green context has only part of the GPU.
  struct target {
    const void* kernel = nullptr;
    cudaStream_t stream = nullptr;
    int device = 0;

    bool operator==(const target&) const = default;
  };

  /// `query()` gives the count if it is not known.
  template <class Query>
  int get(const target& of, int blocks, Query query) {
    entry* found = std::ranges::find(entries_, of, &entry::of);
    if (found == std::ranges::end(entries_)) {
      found = &entries_[added_++ % most_targets];
      *found = {of};
    }
    std::uint16_t& known = found->counts_plus_one[static_cast<std::size_t>(blocks)];
    if (known == 0) known = static_cast<std::uint16_t>(query() + 1);
    return known - 1;
  }

 private:
  static constexpr std::size_t most_targets = 32;  // PyTorch's pool has as many streams

  struct entry {
    target of;
    std::array<std::uint16_t, max_cluster_blocks + 1> counts_plus_one{};  ///< By the clusters' size; 0 if not known.
  };

  entry entries_[most_targets];
  std::size_t added_ = 0;
};

}  // namespace llmkit::detail
