// How ranks pass bytes to each other. llmkit has no transport of its own.
#pragma once

#include <concepts>
#include <cstddef>
#include <numeric>
#include <span>

namespace llmkit {

/// The most ranks that share a vocabulary.
inline constexpr int max_ranks = 128;

/// One buffer with a parcel for each rank, back to back in the order of the ranks.
template <class Byte>
struct parcels {
  std::span<Byte> bytes;
  std::span<const std::size_t> sizes;  ///< In host memory, and only valid during the call. Some may be 0.

  [[nodiscard]] std::span<Byte> operator[](int rank) const {
    const auto own = sizes.begin() + rank;
    return bytes.subspan(std::accumulate(sizes.begin(), own, std::size_t{0}), *own);
  }
};

/// The two collectives that a split vocabulary needs. The bytes lie in the memory of the place `On`. On a `gpu` a call
/// is ordered on `on.stream()`, and need not wait.
template <class Exchange, class On>
concept exchange_on = requires(Exchange& exchange, On& on, std::span<const std::byte> own, std::span<std::byte> all,
                               const parcels<const std::byte>& sent, const parcels<std::byte>& received) {
  { exchange.rank() } -> std::convertible_to<int>;
  { exchange.size() } -> std::convertible_to<int>;
  exchange.all_gather(on, own, all);        // `all` gets the `own` of each rank, in their order
  exchange.all_to_all(on, sent, received);  // `received[r]` gets what rank `r` has in `sent[rank()]`
};

}  // namespace llmkit
