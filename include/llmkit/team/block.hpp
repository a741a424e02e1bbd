// A thread block as a team.
#pragma once

#include <cstdint>
#include <llmkit/team/warp.hpp>
#include <llmkit/team/workarounds.hpp>

namespace llmkit::detail {

struct block_storage {
  std::uint64_t of_warp[32];
  std::uint64_t of_block;  ///< For the other blocks of a cluster.
};

// The size is read at run time, so that one kernel serves every launch shape. It is a multiple of 32.
// What a warp does on its own (`reduce_lanes`, `bits_where`, the atomics) is inherited.
template <class Threads>
class block_team : public warp_team<Threads> {
  using own_warp = warp_team<Threads>;

 public:
  using storage = block_storage;

  static constexpr bool has_clusters = Threads::has_clusters;

  LLMKIT_DETAIL_INLINE explicit block_team(storage& shared) : shared_(&shared) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE static int thread_rank() { return static_cast<int>(Threads::index()); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static int size() { return static_cast<int>(Threads::count()); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE storage& shared() const { return *shared_.get(); }

  LLMKIT_DETAIL_INLINE static void sync() { Threads::sync_block(); }

  LLMKIT_DETAIL_INLINE static bool any(bool flag) { return Threads::any_in_block(flag); }

  LLMKIT_DETAIL_INLINE key max(key value) const { return own_warp::max(across_warps(own_warp::max(value), size())); }

  LLMKIT_DETAIL_INLINE std::uint32_t max_word(std::uint32_t word) const {
    return static_cast<std::uint32_t>(max(word));
  }

  LLMKIT_DETAIL_INLINE std::uint64_t sum(std::uint64_t value) const {
    return own_warp::sum(across_warps(own_warp::sum(value), size()));
  }

  LLMKIT_DETAIL_INLINE std::uint64_t exclusive_sum(std::uint64_t value) const {
    const std::uint64_t of_earlier_warp = across_warps(own_warp::sum(value), thread_rank() - own_warp::thread_rank());
    return own_warp::sum(of_earlier_warp) + own_warp::exclusive_sum(value);
  }

  LLMKIT_DETAIL_INLINE int total(int value) const { return own_warp::total(count_of_warp(value)); }

  LLMKIT_DETAIL_INLINE scan_result exclusive_scan(int value) const {
    const int of_warp = count_of_warp(value);
    const bool is_earlier = own_warp::thread_rank() < thread_rank() / own_warp::warp_size;
    return {own_warp::total(is_earlier ? of_warp : 0) + own_warp::exclusive_sum(value), own_warp::total(of_warp)};
  }

 private:
  LLMKIT_DETAIL_INLINE int count_of_warp(int value) const {
    return static_cast<int>(across_warps(static_cast<std::uint64_t>(own_warp::total(value)), size()));
  }

  /// Hands lane `i` the value of warp `i` if that warp is among the first `threads`, and 0 otherwise.
  LLMKIT_DETAIL_INLINE std::uint64_t across_warps(std::uint64_t of_own_warp, int threads) const {
    sync();  // a slow warp may still be reading the previous round
    if (own_warp::thread_rank() == 0) shared().of_warp[Threads::index() / own_warp::warp_size] = of_own_warp;
    sync();
    return own_warp::thread_rank() * own_warp::warp_size < threads ? shared().of_warp[own_warp::thread_rank()] : 0;
  }

  storage_ptr<storage, Threads::input> shared_;
};

}  // namespace llmkit::detail
