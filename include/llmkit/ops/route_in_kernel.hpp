// A device function: one warp of your own kernel routes one token.
#pragma once

#include <llmkit/engine/chain/require_device_members.hpp>
#include <llmkit/engine/narrow/route.hpp>
#include <llmkit/team/warp.hpp>

#if defined(__CUDACC__)

namespace llmkit {
namespace detail {

struct route_storage_access {
  template <class Storage>
  __device__ static auto& of(Storage& storage) {
    return storage.memory_;
  }
};

}  // namespace detail

/// The memory in which one warp routes among at most `MaxExperts`. Declare it `__shared__`, one for each warp.
template <int MaxExperts>
class route_storage {
  static_assert(MaxExperts >= 1 && MaxExperts <= detail::max_narrow_width, "a warp routes among 1 to 2048 experts");

  friend struct detail::route_storage_access;

  detail::narrow_storage<detail::narrow_capacity_for(MaxExperts), true> memory_;
};

/// Collective: all 32 threads of a warp call it with the same arguments. It writes to `ids` and `weights`, `k` of each,
/// what `route` on a `gpu` gives the row, and the whole warp may read them at once.
///
/// A `k` or a width that does not fit, or a stage that lacks an argument, gives `refused`, and writes nothing.
template <int MaxExperts, class Chain, detail::score_type T, detail::wide_integer Id>
__device__ __forceinline__ row_status route(route_storage<MaxExperts>& storage, const Chain& chain,
                                            const single_row<T>& logits, const rng& noise, int k, Id* ids,
                                            float* weights) {
  static_assert(
      detail::runs_narrow<Chain>,
      "a warp cannot route with dry, no_repeat_ngram, thinking_budget or a dynamic_chain, which may hold them");
  using threads = detail::users_warp_threads;
  detail::require_device_members(chain);
  if (!threads::has_whole_warps() || logits.width > MaxExperts || k < 1 || k > logits.width || logits.index < 0 ||
      detail::any_lacks_argument(chain, logits.index, noise)) {
    return detail::refused_status;
  }
  const detail::warp_team<threads> warp;
  warp.sync();  // the caller may just have written the row
  row_status status{};
  const auto write = [&](int column, int id, float weight) {
    ids[column] = static_cast<Id>(id);
    weights[column] = weight;
  };
  detail::route_narrow(warp, detail::route_storage_access::of(storage), chain, noise, logits, k, write,
                       [&](row_status own) { status = own; });
  warp.sync();
  return status;
}

/// Collective. Routes with a chain that needs no noise.
template <int MaxExperts, class Chain, detail::score_type T, detail::wide_integer Id>
__device__ __forceinline__ row_status route(route_storage<MaxExperts>& storage, const Chain& chain,
                                            const single_row<T>& logits, int k, Id* ids, float* weights) {
  return llmkit::route(storage, chain, logits, rng{}, k, ids, weights);
}

}  // namespace llmkit

#endif
