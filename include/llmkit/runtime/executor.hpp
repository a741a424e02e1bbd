// What operations ask of the place where they run.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// A place's memory and size: `facts(on)`, `warp_size`, `multiprocessors(on)`, `forced_shape(on)`, `scratch(on,
/// bytes)`, which is aligned to 16 bytes, and `tickets(on)`. One with warps has `has_scratch(on, bytes)` too, which
/// says whether it can give that much now.
template <class On>
struct executor;

/// How a place runs the engine: `rows(on, demand, chain, input, job)` and `blocks(on, grid, work)`. One with
/// warps has `largest_cluster<Work>(on, clusters, most)` too. It stands apart, so that naming a place parses no engine.
template <class On>
struct launcher;

// The most scratch that any operation takes within these sizes. scratch_layouts.hpp defines them.

template <class... Chains>
std::size_t most_scratch(bool is_gpu, std::int64_t rows, std::int64_t width, const Chains&... chains);

template <class Grouping>
std::size_t most_grouping_scratch(bool is_gpu, const Grouping& grouping, std::int64_t tokens, std::int64_t k);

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
