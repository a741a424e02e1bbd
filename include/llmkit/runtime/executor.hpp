// What operations ask of the place where they run.
#pragma once

#include <llmkit/core/memory_claims.hpp>
#include <type_traits>

namespace llmkit::detail {

/// What the checks of a call must know of its place.
struct place_facts {
  bool is_host = false;  ///< Whether the checks can read the arguments' memory.
  memory_claims::reach_test why_unreachable = nullptr;
  region lent_scratch = {};
  bool (*is_capturing)(void* stream) = nullptr;
  void* stream = nullptr;
};

/// Specialised for `cpu` and `gpu`, with:
///
///   - `facts(on)`, for the checks;
///   - `run(on, chain, input, job)`, for the wide engine;
///   - `run(on, grid, work)`, `warp_size` and `scratch(on, bytes)`, for the work of block_work.hpp;
///   - `multiprocessors(on)`, `forced_shape(on)` and, once there is scratch, `tickets(on)`, for work that splits rows.
template <class On>
struct executor;

template <class On>
using executor_of = executor<std::remove_reference_t<On>>;

template <class On>
concept place = requires { sizeof(executor_of<On>); };

/// Whether the place's blocks have many threads, as a GPU's do.
template <class On>
inline constexpr bool has_warps = executor_of<On>::warp_size > 1;

/// The warps of a block that would have `threads` on a GPU.
template <class On>
constexpr int warps_on(int threads) {
  return has_warps<On> ? threads / executor_of<On>::warp_size : 1;
}

}  // namespace llmkit::detail
