// Each failure gives a clear exception, launches nothing and leaks nothing.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <future>
#include <llmkit/runtime/loaded_kernel.hpp>
#include <llmkit/runtime/place_memory.hpp>
#include <vector>

#include "backend/arena.hpp"
#include "backend/gpu_backend.hpp"
#include "runtime/scripted/scripted_runtime.hpp"
#include "support/cuda_failure.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

struct fresh_runtime {
  fresh_runtime() { runtime = {}; }
  ~fresh_runtime() {
    CHECK(runtime.allocations.empty());
    CHECK(runtime.capture_mode == cudaStreamCaptureModeGlobal);
    CHECK_FALSE(runtime.has_spoilt_capture);
  }
};

/// It remembers nothing of kernels and streams.
void in_new_thread(const auto& work) { std::async(std::launch::async, work).get(); }

/// One wide row, for which both operations need scratch and `select` much shared memory.
struct wide_call : fresh_runtime {
  static constexpr int width = 131'072;

  void sample(const lk::rng& noise = {.seed = 1, .step = 0, .same_on_replay = true}) {
    on.sample(lk::dynamic_chain(lk::top_k(50)), logits, noise, {.tokens = ids});
  }
  void select() { on.select(lk::dynamic_chain(lk::top_k(2048)), logits, {.ids = lk::rows(ids, 1, 2048)}); }

  gpu_backend on;
  arena memory{on};
  any_input logits{lk::rows(memory.filled<float>(width, 0), 1, width)};
  std::span<int> ids = memory.filled(2048, 0);
  std::size_t own_allocations = runtime.allocations.size();
};

}  // namespace

TEST_CASE_FIXTURE(wide_call, "out of memory is reported once, and the gpu goes on working") {
  runtime.largest_allocation = 0;
  check_cuda_failure(cudaErrorMemoryAllocation, "allocating", [&] { sample(); });
  CHECK(runtime.launches == 0);
  CHECK(cudaGetLastError() == cudaSuccess);

  runtime.largest_allocation = SIZE_MAX;
  sample();
  runtime.largest_allocation = 0;
  check_cuda_failure(cudaErrorMemoryAllocation, "allocating",
                     [&] { on.place().reserve(lk::chain(), 64, lk::max_width); });
  sample();
  CHECK(runtime.launches == 2);
}

TEST_CASE_FIXTURE(wide_call, "scratch that could not be cleared is freed, and never used") {
  runtime.memset_result = cudaErrorInvalidValue;
  check_cuda_failure(cudaErrorInvalidValue, "clearing the tickets", [&] { sample(); });
  CHECK(runtime.allocations.size() == own_allocations);
  check_cuda_failure(cudaErrorInvalidValue, "clearing the tickets", [&] { sample(); });
  CHECK(runtime.launches == 0);
}

TEST_CASE_FIXTURE(wide_call, "a sticky error is reported by every call") {
  sample();
  runtime.sticky_error = cudaErrorIllegalAddress;
  check_cuda_failure(cudaErrorIllegalAddress, "launching the kernel", [&] { sample(); });
  check_cuda_failure(cudaErrorIllegalAddress, "failed", [&] { select(); });
  check_cuda_failure(cudaErrorIllegalAddress, "failed", [&] { on.place().reserve(lk::chain(), 64, lk::max_width); });
  CHECK(runtime.launches == 1);
}

TEST_CASE_FIXTURE(wide_call, "a stream of another device is refused") {
  runtime.current_device = 1;
  CHECK_REFUSED("the stream belongs to device 0, but device 1 is current", lk::gpu(on.stream()));
  CHECK_REFUSED("this gpu was made on device 0, but device 1 is current", sample());
  CHECK_REFUSED("this gpu was made on device 0", on.place().reserve(lk::chain(), 1, width));
  CHECK(runtime.allocations.size() == own_allocations);
}

TEST_CASE_FIXTURE(wide_call, "a thread without a context reaches device memory, and spoils no capture") {
  runtime.has_context = false;
  runtime.other_thread_captures = true;
  sample();
  CHECK(runtime.launches == 1);
  runtime.other_thread_captures = false;
}

TEST_CASE_FIXTURE(wide_call, "growth during capture is refused") {
  on.stream()->is_capturing = true;
  CHECK_REFUSED("call reserve first", sample());
  CHECK_REFUSED("its stream is being captured", lk::detail::place_words<lk::gpu>(on.place(), 1));
  CHECK(runtime.allocations.size() == own_allocations);
  CHECK(runtime.launches == 0);
}

TEST_CASE_FIXTURE(wide_call, "a capture refuses noise that it would freeze, unless that is meant") {
  sample({.seed = 1, .step = 0});
  on.stream()->is_capturing = true;
  CHECK_REFUSED("pass .step = on_device(pointer)", sample({.seed = 1, .step = 0}));
  CHECK(runtime.launches == 1);

  const auto counter = memory.uninitialised<std::uint64_t>(1);
  CHECK_REFUSED("pass .step = on_device(pointer)", sample({.seed = lk::per_row(counter), .step = 0}));
  sample({.seed = 1, .step = lk::on_device(counter)});
  sample({.seed = lk::on_device(counter), .step = 0});
  sample({.seed = 1, .step = 0, .same_on_replay = true});
  CHECK(runtime.launches == 4);
}

TEST_CASE_FIXTURE(wide_call, "the tickets in lent scratch are cleared for every call") {
  const auto scratch = memory.uninitialised<std::uint8_t>(lk::scratch_bytes(lk::top_k(1), 1, width));
  on.place() = lk::gpu(on.stream(), scratch);
  for (const bool selects : {false, true}) {
    std::ranges::fill(scratch, 0xff);
    selects ? select() : sample();
    CHECK(std::ranges::count(scratch, 0) == lk::detail::ticket_bytes);
  }
  ids = {reinterpret_cast<int*>(scratch.data()), 1};
  CHECK_REFUSED("tokens overlaps the lent scratch", sample());
}

TEST_CASE_FIXTURE(wide_call, "registered host memory is refused if the GPU sees it at another address") {
  runtime.registered = {{ids.data(), ids.data()}};
  sample();
  runtime.registered = {{ids.data(), ids.data() + 1}};
  CHECK_REFUSED("tokens is registered host memory", sample());
  CHECK(runtime.launches == 1);
}

TEST_CASE_FIXTURE(wide_call, "allocating, waiting and freeing leave another thread's capture intact") {
  runtime.other_thread_captures = true;
  sample();
  lk::detail::place_words<lk::gpu>(on.place(), 1).write(std::vector<std::uint32_t>{1});
  on.place() = lk::gpu(on.stream());
  CHECK(runtime.allocations.size() == own_allocations);
  runtime.other_thread_captures = false;
}

TEST_CASE_FIXTURE(wide_call, "a kernel gets its shared memory again after a reset of the device") {
  select();
  runtime.granted_shared_bytes.clear();
  select();
  CHECK(runtime.granted_shared_bytes.size() == 1);
  CHECK(runtime.launches == 2);
}

TEST_CASE_FIXTURE(wide_call, "a row gets the largest cluster that its stream can run, or else tickets") {
  for (const int largest : {16, 6, 0}) {
    CAPTURE(largest);
    on.stream()->largest_cluster = largest;
    in_new_thread([&] {
      sample();
      CHECK(runtime.cluster_blocks == std::max(largest, 1));
      select();
      CHECK(runtime.cluster_blocks == std::max(largest, 1));
    });
    CHECK(cudaGetLastError() == cudaSuccess);
  }
}

TEST_CASE_FIXTURE(wide_call, "the first call may come in a capture, and still gets a cluster") {
  on.place().reserve(lk::top_k(50), 1, width);
  runtime.largest_cluster = on.stream()->largest_cluster = 16;
  on.stream()->is_capturing = true;
  in_new_thread([&] { sample(); });
  CHECK(runtime.cluster_blocks == 16);
}

TEST_CASE_FIXTURE(wide_call, "a stream whose clusters have shrunk fails one call") {
  in_new_thread([&] {
    on.stream()->largest_cluster = 16;
    sample();
    on.stream()->largest_cluster = 4;
    check_cuda_failure(cudaErrorInvalidClusterSize, "launching the kernel", [&] { sample(); });
    sample();
    CHECK(runtime.cluster_blocks == 4);
  });
}

TEST_CASE_FIXTURE(fresh_runtime, "a thread that goes round devices and streams asks about the clusters of each once") {
  const char kernel{};
  CUstream_st streams[] = {{.largest_cluster = 8}, {.largest_cluster = 8}};
  lk::detail::loaded_kernel loaded;
  for (int call = 0; call < 12; ++call) {
    CHECK(loaded.find(call % 3, &kernel).largest_cluster(&streams[call % 2], 1, 8) == 8);
  }
  CHECK(runtime.cluster_queries == 6);
}

TEST_CASE_FIXTURE(fresh_runtime, "two libraries' copies of a kernel are told apart") {
  const char for_hopper{};
  const char for_ampere{};
  runtime.architecture_of[&for_ampere] = 80;
  lk::detail::loaded_kernel shared_by_both;
  shared_by_both.find(0, &for_hopper).opt_in(60'000, 1);
  CHECK(shared_by_both.may_start_early());
  shared_by_both.find(0, &for_ampere).opt_in(60'000, 1);
  CHECK_FALSE(shared_by_both.may_start_early());
  CHECK(runtime.granted_shared_bytes[&for_ampere] == (64 << 10) - scripted_runtime::static_shared_bytes);
}

}  // namespace llmkit_test
