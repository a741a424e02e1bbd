// The ranks that share a vocabulary, and what they know of each other's slices.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <llmkit/runtime/gpu.hpp>
#include <llmkit/sharded/agreement.hpp>
#include <llmkit/sharded/exchange.hpp>
#include <span>
#include <utility>
#include <vector>

namespace llmkit {

namespace detail {

struct group_access;

/// The scratch through which a `gpu` gathers the claims.
constexpr std::size_t claim_bytes(int ranks) { return (static_cast<std::size_t>(ranks) + 1) * sizeof(rank_claim); }

}  // namespace detail

/// Holds an exchange. On a `gpu`, the first call with each size of vocabulary waits for the other ranks, checks their
/// arguments and notes their slices; later calls do not wait. Use one for each rank and stream.
template <class Exchange>
class rank_group {
 public:
  explicit rank_group(Exchange exchange)
      : exchange_(std::move(exchange)), rank_(exchange_.rank()), size_(exchange_.size()) {
    if (size_ < 1 || size_ > max_ranks)
      detail::refuse("the exchange has ", size_, " ranks; it must have 1 to ", max_ranks);
    if (rank_ < 0 || rank_ >= size_) detail::refuse("the exchange's rank is ", rank_, "; it must be 0 to ", size_ - 1);
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] Exchange& exchange() { return exchange_; }

  /// Makes the next call wait and check again. Every rank must call it, before the slices of a vocabulary change.
  void forget_slices() { agreed_.clear(); }

 private:
  friend struct detail::group_access;

  using claims = std::vector<detail::rank_claim>;

  /// Collective. The claims of all ranks, of which only the slices are sure to be those of this call.
  template <class On>
  const claims& agree(On& on, const detail::rank_claim& own) {
    static_assert(exchange_on<Exchange, On>, "the exchange lacks all_gather or all_to_all for this place");
    // Looked up by what all ranks share, so that either all of them gather or none does.
    const auto has_vocab = [&](const claims& known) { return known.front().vocab == own.vocab; };
    if (const auto known = std::find_if(agreed_.begin(), agreed_.end(), has_vocab);
        std::same_as<On, gpu> && known != agreed_.end()) {
      const detail::rank_claim& before = (*known)[static_cast<std::size_t>(rank_)];
      if (before.first == own.first && before.width == own.width) return *known;
      detail::refuse("sharded: this rank has ", own.width, " ids from ", own.first, " on, but had ", before.width,
                     " from ", before.first, " on; call forget_slices on every rank first");
    }
    claims all = gather(on, own);
    detail::check_claims(all);
    std::erase_if(agreed_, has_vocab);
    return agreed_.emplace_back(std::move(all));
  }

  template <class On>
  claims gather(On& on, const detail::rank_claim& own) {
    claims all(static_cast<std::size_t>(size_));
    const std::span<const std::byte> sent = std::as_bytes(std::span(&own, 1));
    const std::span<std::byte> received = std::as_writable_bytes(std::span(all));
    if constexpr (std::same_as<On, gpu>) {
      if (detail::is_capturing(on.stream())) {
        detail::refuse("sharded: the first call waits for the other ranks, but its stream is being captured; ",
                       "call reserve on every rank first");
      }
      std::byte* memory = detail::executor<gpu>::scratch(on, detail::claim_bytes(size_));
      const detail::relaxed_capture_mode relaxed;
      const auto copy = [&](std::byte* to, const std::byte* from, std::size_t bytes) {
        detail::check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, on.stream()), "copying the slices");
      };
      copy(memory, sent.data(), sent.size());
      exchange_.all_gather(on, std::span<const std::byte>(memory, sent.size()),
                           std::span(memory + sent.size(), received.size()));
      copy(received.data(), memory + sent.size(), received.size());
      detail::wait_for_stream(on.stream());
    } else {
      exchange_.all_gather(on, sent, received);
    }
    return all;
  }

  Exchange exchange_;
  int rank_;
  int size_;
  std::vector<claims> agreed_;
};

struct detail::group_access {
  template <class Exchange, class On>
  static std::span<const rank_claim> agree(rank_group<Exchange>& ranks, On& on, const rank_claim& own) {
    return ranks.agree(on, own);
  }
};

}  // namespace llmkit
