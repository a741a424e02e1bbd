// Ranks as threads of one process, on any place.
#pragma once

#include <barrier>
#include <cstddef>
#include <cstring>
#include <exception>
#include <llmkit/sharded.hpp>
#include <mutex>
#include <span>
#include <stdexcept>
#include <thread>
#include <vector>

namespace llmkit_test {

namespace lk = llmkit;

/// One rank runs at a time, so that a test may use doctest and the fibers.
struct meeting {
  explicit meeting(int ranks) : barrier(ranks), offers(ranks) {}

  std::mutex turn;
  std::barrier<> barrier;
  std::vector<std::vector<std::span<const std::byte>>> offers;  ///< From each rank, to each rank.
};

class thread_exchange {
 public:
  thread_exchange(meeting& shared, int rank) : shared_(&shared), rank_(rank) {}

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(shared_->offers.size()); }

  template <class On>
  void all_gather(On& on, std::span<const std::byte> own, std::span<std::byte> all) {
    if (all.size() != own.size() * size()) throw std::logic_error("all_gather's sizes do not fit");
    sent.push_back(own.size());
    swap(on, [&](int /*peer*/) { return own; }, [&](int peer) { return all.subspan(peer * own.size(), own.size()); });
  }

  template <class On>
  void all_to_all(On& on, const lk::parcels<const std::byte>& out, const lk::parcels<std::byte>& in) {
    sent.push_back(out.bytes.size());
    swap(on, [&](int peer) { return out[peer]; }, [&](int peer) { return in[peer]; });
  }

  std::vector<std::size_t> sent;  ///< The bytes of each collective.

 private:
  template <class On, class To, class From>
  void swap([[maybe_unused]] On& on, To to, From from) {
    constexpr bool is_gpu = std::same_as<On, lk::gpu>;
    if constexpr (is_gpu) lk::detail::wait_for_stream(on.stream());
    for (int peer = 0; peer < size(); ++peer) shared_->offers[rank_].push_back(to(peer));
    meet();
    for (int peer = 0; peer < size(); ++peer) {
      if (shared_->offers[peer].empty()) throw std::logic_error("a rank has left a collective out");
      const std::span<const std::byte> offer = shared_->offers[peer][rank_];
      const std::span<std::byte> room = from(peer);
      if (offer.size() != room.size()) throw std::logic_error("two ranks disagree on a size");
      if (room.empty()) continue;
      if constexpr (is_gpu) {
        lk::detail::check_cuda(cudaMemcpyAsync(room.data(), offer.data(), room.size(), cudaMemcpyDefault, on.stream()),
                               "copying between ranks");
      } else {
        std::memcpy(room.data(), offer.data(), room.size());
      }
    }
    if constexpr (is_gpu) lk::detail::wait_for_stream(on.stream());
    meet();
    shared_->offers[rank_].clear();
  }

  void meet() {
    shared_->turn.unlock();
    shared_->barrier.arrive_and_wait();
    shared_->turn.lock();
  }

  meeting* shared_;
  int rank_;
};

using thread_ranks = lk::rank_group<thread_exchange>;

/// Calls `body(ranks)` on each of `count` threads, and throws the first exception. No rank waits for one that has
/// ended.
template <class Body>
void on_ranks(int count, Body body) {
  meeting shared(count);
  std::exception_ptr failure;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back([&, rank] {
      const std::scoped_lock own_turn(shared.turn);
      try {
        thread_ranks ranks(thread_exchange(shared, rank));
        body(ranks);
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
      shared.offers[rank].clear();
      shared.barrier.arrive_and_drop();
    });
  }
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace llmkit_test
