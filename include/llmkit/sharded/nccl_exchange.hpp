// The exchange, on a communicator that the caller owns.
#pragma once

#include <nccl.h>

#include <cstddef>
#include <llmkit/sharded/rank_group.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace llmkit {

/// A failed call to NCCL.
class nccl_error : public std::runtime_error {
 public:
  nccl_error(ncclResult_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ncclResult_t code() const noexcept { return code_; }

 private:
  ncclResult_t code_;
};

/// Enqueues NCCL's calls on the stream of the `gpu`. The communicator must outlive it.
class nccl_exchange {
 public:
  nccl_exchange(ncclComm_t communicator) : communicator_(communicator) {
    if (communicator == nullptr) detail::refuse("the NCCL communicator is null");
    check(ncclCommUserRank(communicator, &rank_), "ncclCommUserRank");
    check(ncclCommCount(communicator, &size_), "ncclCommCount");
    check(ncclCommCuDevice(communicator, &device_), "ncclCommCuDevice");
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  void all_gather(gpu& on, std::span<const std::byte> sent, std::span<std::byte> received) const {
    detail::require_current(device_, "the NCCL communicator");
    finish(ncclAllGather(sent.data(), received.data(), sent.size(), ncclUint8, communicator_, on.stream()),
           "ncclAllGather");
  }

  void all_to_all(gpu& on, const parcels<const std::byte>& sent, const parcels<std::byte>& received) const {
    detail::require_current(device_, "the NCCL communicator");
    check(ncclGroupStart(), "ncclGroupStart");
    ncclResult_t result = ncclSuccess;
    for (int peer = 0; peer < size_ && is_fine(result); ++peer) {
      if (const auto out = sent[peer]; !out.empty())
        result = ncclSend(out.data(), out.size(), ncclUint8, peer, communicator_, on.stream());
      if (const auto in = received[peer]; !in.empty() && is_fine(result))
        result = ncclRecv(in.data(), in.size(), ncclUint8, peer, communicator_, on.stream());
    }
    const ncclResult_t ended = ncclGroupEnd();  // also after a failure, or the thread's next call would join the group
    finish(is_fine(result) ? ended : result, "the group of ncclSend and ncclRecv");
  }

 private:
  static bool is_fine(ncclResult_t result) { return result == ncclSuccess || result == ncclInProgress; }

  /// A non-blocking communicator may return before it has enqueued its kernel, which our next one must follow.
  void finish(ncclResult_t result, std::string_view call) const {
    while (result == ncclInProgress) check(ncclCommGetAsyncError(communicator_, &result), "ncclCommGetAsyncError");
    check(result, call);
  }

  void check(ncclResult_t result, std::string_view call) const {
    if (result == ncclSuccess) return;
    const std::string_view cause = ncclGetLastError(communicator_);
    throw nccl_error(result, detail::text_of("llmkit: ", call, " failed: ", ncclGetErrorString(result),
                                             cause.empty() ? "" : ": ", cause));
  }

  ncclComm_t communicator_;
  int rank_ = 0;
  int size_ = 0;
  int device_ = 0;
};

using nccl_ranks = rank_group<nccl_exchange>;

}  // namespace llmkit
