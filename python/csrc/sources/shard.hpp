// A rank's part of a split vocabulary, whose exchange is a process group of torch.distributed.
#pragma once

#include <cstddef>
#include <llmkit/head.hpp>
#include <llmkit/sharded.hpp>
#include <span>

namespace llmkit_torch {

namespace lk = llmkit;

/// Calls back into Python, with tensors that view llmkit's buffers. PyTorch orders the work on its current stream.
class process_group {
 public:
  /// `collectives` is a `_Collectives` of sharding.py, which must outlive it.
  process_group(void* collectives, int rank, int size) : collectives_(collectives), rank_(rank), size_(size) {}

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  template <class On>
  void all_gather(On& on, std::span<const std::byte> sent, std::span<std::byte> received) const {
    exchange("all_gather", lk::detail::device_of(on), {sent, {}}, {received, {}});
  }

  template <class On>
  void all_to_all(On& on, const lk::parcels<const std::byte>& sent, const lk::parcels<std::byte>& received) const {
    exchange("all_to_all", lk::detail::device_of(on), sent, received);
  }

 private:
  void exchange(const char* method, int gpu, const lk::parcels<const std::byte>& sent,
                const lk::parcels<std::byte>& received) const;

  void* collectives_;
  int rank_;
  int size_;
};

struct shard {
  lk::rank_group<process_group> ranks;
  lk::shard_options options;
};

template <class T>
using sharded_tensor = lk::sharded_logits<process_group, lk::detail::stored_logits<T>>;

template <class T>
using sharded_head = lk::sharded_logits<process_group, lk::detail::head_logits<T>>;

}  // namespace llmkit_torch
