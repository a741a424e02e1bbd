// The device memory behind a `gpu`: its own, or the caller's.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/core/region.hpp>
#include <llmkit/runtime/cuda_calls.hpp>
#include <utility>
#include <vector>

namespace llmkit::detail {

class device_scratch {
 public:
  /// The tickets come first, in one place for every call. Lent memory is only known to be aligned to 4 bytes.
  static constexpr std::size_t overhead = ticket_bytes + 12;

  device_scratch() = default;

  device_scratch(void* memory, std::size_t bytes) : borrowed_{memory, bytes}, is_borrowed_(true) {
    if (bytes == 0) return;
    if (memory == nullptr) refuse("scratch is null, with size ", bytes);
    if (reinterpret_cast<std::uintptr_t>(memory) % alignof(float) != 0) refuse("scratch is not aligned to 4 bytes");
    if (const char* why = why_unreachable(memory)) refuse("scratch", why);
  }

  [[nodiscard]] region lent() const { return {borrowed_.memory, 1, static_cast<std::int64_t>(borrowed_.bytes)}; }

  /// They are ready for the next kernel. Each kernel leaves them so, but others may write to lent memory in between.
  std::uint32_t* tickets(cudaStream_t stream) {
    void* memory = at_least(ticket_bytes, stream);
    if (is_borrowed_) check_cuda(cudaMemsetAsync(memory, 0, ticket_bytes, stream), "clearing the tickets");
    return static_cast<std::uint32_t*>(memory);
  }

  /// Room for `bytes`, aligned to 16.
  std::byte* after_tickets(std::size_t bytes, cudaStream_t stream) {
    if (bytes == 0) return nullptr;
    std::byte* first = static_cast<std::byte*>(at_least(overhead + bytes, stream)) + ticket_bytes;
    return first + -reinterpret_cast<std::uintptr_t>(first) % 16;
  }

  void reserve(std::size_t bytes, cudaStream_t stream) {
    at_least(bytes, stream);
    is_reserved_ = true;
  }

  /// For a call that can do with less. After a `reserve` it must not allocate just to be quicker.
  [[nodiscard]] bool can_hold(std::size_t bytes, cudaStream_t stream) const {
    if (is_borrowed_) return borrowed_.bytes >= overhead + bytes;
    return (!owned_.empty() && owned_.back().bytes >= overhead + bytes) || (!is_reserved_ && !is_capturing(stream));
  }

  /// At least `bytes` of it. Memory that was handed out before stays allocated: a captured graph may point to it.
  void* at_least(std::size_t bytes, cudaStream_t stream) {
    if (is_borrowed_) {
      if (borrowed_.bytes < bytes) refuse("scratch has ", borrowed_.bytes, " bytes; this call needs ", bytes);
      return borrowed_.memory;
    }
    const std::size_t held = owned_.empty() ? 0 : owned_.back().bytes;
    if (held < bytes) grow(std::max(bytes, 2 * held), stream);  // doubling bounds what the old blocks add up to
    return owned_.empty() ? nullptr : owned_.back().memory.get();
  }

 private:
  template <class Pointer>
  struct block {
    Pointer memory{};
    std::size_t bytes = 0;
  };

  void grow(std::size_t bytes, cudaStream_t stream) {
    if (is_capturing(stream)) {
      refuse("this call needs ", bytes, " bytes of scratch while its stream is being captured; call reserve first");
    }
    device_memory memory = allocate_on_device(bytes);
    check_cuda(cudaMemsetAsync(memory.get(), 0, ticket_bytes, stream), "clearing the tickets");
    wait_for_stream(stream);  // a graph may be replayed on another stream
    owned_.push_back({std::move(memory), bytes});
  }

  std::vector<block<device_memory>> owned_;
  block<void*> borrowed_;
  bool is_borrowed_ = false;
  bool is_reserved_ = false;
};

}  // namespace llmkit::detail
