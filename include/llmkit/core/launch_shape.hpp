// The shapes of grids, and what a place allows them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace llmkit::detail {

/// A multiprocessor runs this many of our threads, at 128 registers each. With fewer registers the engine spills,
/// which costs more than the further warps gain.
inline constexpr int max_block_threads = 512;

/// Only batches up to this size have their rows split over several blocks. Each such row may take a ticket.
inline constexpr int max_split_rows = 256;
inline constexpr int max_splits = 32;

/// No GPU runs a larger thread block cluster.
inline constexpr int max_cluster_blocks = 16;

/// The words after the rows' tickets, with which rows share a pool of memory for their overlays.
inline constexpr int pool_counters = 36;
inline constexpr std::size_t ticket_bytes = (max_split_rows + pool_counters) * sizeof(std::uint32_t);

struct launch_shape {
  int threads = max_block_threads;  ///< A power of two from 32 up.
  int splits = 1;                   ///< The blocks that read each row.
  bool is_cluster = false;          ///< Whether those are a cluster. Otherwise they take tickets.
};

/// What any GPU gives a block unasked, less the team's own storage.
inline constexpr std::size_t max_block_bytes = 47 << 10;

/// What any GPU gives on request.
inline constexpr std::size_t max_large_block_bytes = (64 << 10) - 512;

/// On a CPU a block is one thread, so there `warps` is 1.
struct block_grid {
  int blocks = 1;
  int warps = 1;
  std::size_t bytes = 0;  ///< For each block.
  int cluster_blocks = 1;
};

/// A GPU's shared memory, in bytes.
struct shared_memory_limits {
  int per_multiprocessor = 0;
  int per_block = 0;
};

}  // namespace llmkit::detail
