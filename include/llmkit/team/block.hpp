// A thread block as a team; serial.hpp describes the interface.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/team/intrinsics.hpp>
#include <llmkit/team/warp.hpp>

namespace llmkit::detail {

// What a warp does on its own (`reduce_lanes`, `bits_where`, the atomics) is inherited.
template <int Size, class Threads>
class block_team : public warp_team<Threads> {
  using own_warp = warp_team<Threads>;
  static constexpr int warps = Size / own_warp::size;
  static_assert(Size % own_warp::size == 0 && warps <= own_warp::size);

 public:
  static constexpr int size = Size;

  struct storage {
    std::uint64_t of_warp[warps];
  };

  LLMKIT_DETAIL_INLINE explicit block_team(storage& shared) : shared_(&shared) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE static int rank() { return static_cast<int>(Threads::index()); }

  LLMKIT_DETAIL_INLINE static void sync() { Threads::sync_block(); }

  LLMKIT_DETAIL_INLINE static bool any(bool flag) { return Threads::any_in_block(flag); }

  LLMKIT_DETAIL_INLINE key max(key value) const { return own_warp::max(across_warps(own_warp::max(value), warps)); }

  LLMKIT_DETAIL_INLINE std::uint64_t sum(std::uint64_t value) const {
    return own_warp::sum(across_warps(own_warp::sum(value), warps));
  }

  LLMKIT_DETAIL_INLINE std::uint64_t exclusive_sum(std::uint64_t value) const {
    const std::uint64_t of_earlier_warp = across_warps(own_warp::sum(value), rank() / own_warp::size);
    return own_warp::sum(of_earlier_warp) + own_warp::exclusive_sum(value);
  }

 private:
  /// Hands lane `i` the value of warp `i` if `i < count`, and 0 otherwise.
  LLMKIT_DETAIL_INLINE std::uint64_t across_warps(std::uint64_t of_own_warp, int count) const {
    std::uint64_t* of_warp = in_shared(shared_)->of_warp;
    sync();  // a slow warp may still be reading the previous round
    if (own_warp::rank() == 0) of_warp[rank() / own_warp::size] = of_own_warp;
    sync();
    return own_warp::rank() < count ? of_warp[own_warp::rank()] : 0;
  }

  storage* shared_;
};

}  // namespace llmkit::detail
