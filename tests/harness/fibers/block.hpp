// A thread block, or a cluster of them, on one CPU thread. Its threads are fibers, which run in a seeded random order.
//
// A missing barrier shows as a wrong result under some order. Missing memory fences do not; they need a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/team/intrinsics.hpp>
#include <span>
#include <stdexcept>

#include "support/dice.hpp"

namespace llmkit_test {

/// Threads that wait for ever, or that meet in different collective calls.
class sync_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `body` on each of `threads` fibers, a multiple of 32. The fibers' stacks are not unwound on a `sync_error`.
void run_block(int threads, dice& order, const std::function<void()>& body);

/// Runs `body` on each fiber of `blocks` blocks. Each block has an equal share of `memory`, which it gets as its own.
/// `scramble` is called with a block's share before the block starts, and again once it has exited.
void run_cluster(int blocks, int threads, std::span<std::byte> memory, dice& order,
                 const std::function<void(std::span<std::byte>)>& scramble,
                 const std::function<void(std::byte*)>& body);

/// What `llmkit::detail::cuda_threads` offers, for the body of `run_block` or `run_cluster`.
struct fiber_primitives {
  static constexpr auto input = llmkit::detail::address_space::anywhere;

  static std::uint32_t index();
  static std::uint32_t count();

  static constexpr bool has_clusters = true;
  static std::uint32_t block_in_cluster();
  static const void* in_block(const void* own, std::uint32_t rank);
  static void arrive_in_cluster();
  static void wait_in_cluster();
  static void sync_cluster();
  static void sync_cluster_global() { sync_cluster(); }

  static void sync_block();
  static bool any_in_block(bool flag);

  static void sync_warp();
  static std::uint32_t ballot(bool flag);
  static std::uint32_t shuffle(std::uint32_t word, int lane);
  static std::uint32_t shuffle_xor(std::uint32_t word, int distance);
  static std::uint32_t shuffle_up(std::uint32_t word, int distance);
  static std::uint32_t warp_max(std::uint32_t word);
  static std::uint32_t warp_sum(std::uint32_t word);

  static std::uint32_t fetch_add(std::uint32_t& counter, std::uint32_t amount);
  static std::uint32_t fetch_max(std::uint32_t& word, std::uint32_t value);
  static std::uint32_t set_bits(std::uint32_t& word, std::uint32_t bits);
  static std::uint32_t fetch_add_across_blocks(std::uint32_t& counter, std::uint32_t amount);
};

/// GPUs before sm_80 have no `warp_max` or `warp_sum`.
template <bool ReducesWords>
struct fiber_threads : fiber_primitives {
  static constexpr bool reduces_words = ReducesWords;
};

}  // namespace llmkit_test
