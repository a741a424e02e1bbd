// Backends that run the GPU's block algorithms on fibers.
#pragma once

#include <cstdint>
#include <memory>

#include "backend/backend.hpp"

namespace llmkit_test {

struct fiber_launch {
  int splits = 1;              ///< The blocks that share each row.
  std::uint64_t schedule = 0;  ///< Seeds the order of blocks and threads, and the garbage in their storage.
  /// Whether a row's blocks are a cluster, as far as one holds them. `select` then takes one histogram of the row.
  bool is_cluster = false;
  bool has_spare_scratch = true;  ///< Without it, a verifier takes its nodes in turn.
};

/// A block of a GPU from sm_80 on. The schedule picks one of the sizes that the library launches.
std::unique_ptr<backend> make_full_block(fiber_launch launch);

/// A block of two warps, or of three, as a user's kernel may have.
std::unique_ptr<backend> make_small_block(fiber_launch launch);

}  // namespace llmkit_test
