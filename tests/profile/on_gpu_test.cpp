#include <doctest/doctest.h>

#include <iostream>
#include <llmkit/profile.hpp>

#include "backend/gpu_backend.hpp"
#include "profile/spin.hpp"
#include "profile/viewing.hpp"
#include "support/refusal.hpp"
#include "view/peaks.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using gpu_profiler = lk::profiler<lk::gpu>;

void check_times(gpu_profiler& profile, cudaStream_t stream) {
  for (int run = 0; run < 3; ++run) {
    const auto whole = profile.scope("step");
    spin(stream, 20'000);
    const auto part = profile.scope("inner");
    spin(stream, 100'000);
  }
  CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);  // no scope has waited

  const words rows = view(profile.json(), {"-m", "avg_time/ms,calls"}).rows();
  REQUIRE(rows.size() == 3);
  CHECK(rows[1].ends_with(" 3.000 step"));
  CHECK(std::stod(rows[2]) > 99);
  CHECK(std::stod(rows[1]) - std::stod(rows[2]) > 19);

  const llmkit_view::device described = llmkit_view::parse_profile(profile.json(), "gpu").devices.at(0);
  CHECK(described.name.starts_with("NVIDIA"));
  CHECK(std::stoi(described.arch) >= 75);
  CHECK(llmkit_view::peak_bandwidth(described).value_or(0) > 1e10);
}

void check_capture(gpu_profiler& profile, cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  {
    const auto around_the_start = profile.scope("capture");
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  }
  CHECK_REFUSED("being captured", profile.json());
  CHECK_REFUSED("put the scope around the graph's launch", profile.scope("inside"));
  spin(stream, 2000);
  REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);

  cudaGraphExec_t replay = nullptr;
  REQUIRE(cudaGraphInstantiate(&replay, graph) == cudaSuccess);
  {
    const auto timed = profile.scope("replay");
    REQUIRE(cudaGraphLaunch(replay, stream) == cudaSuccess);
  }
  CHECK(std::stod(view(profile.json(), {"-m", "time/us", "-i", "replay"}).rows().back()) > 1900);
  CHECK(cudaGraphExecDestroy(replay) == cudaSuccess);
  CHECK(cudaGraphDestroy(graph) == cudaSuccess);
}

void check_capture_elsewhere(gpu_profiler& profile, cudaStream_t stream) {
  cudaStream_t other = nullptr;
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking) == cudaSuccess);
  REQUIRE(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal) == cudaSuccess);
  for (int run = 0; run < 5; ++run) {
    const auto timed = profile.scope("beside");
    spin(stream, 10);
  }
  CHECK(view(profile.json(), {"-m", "calls"}).rows().back() == "5.000 beside");
  CHECK(cudaStreamEndCapture(other, &graph) == cudaSuccess);
  CHECK(cudaGraphDestroy(graph) == cudaSuccess);
  CHECK(cudaStreamDestroy(other) == cudaSuccess);
}

TEST_CASE("a profiler times a stream without waiting for it, and spoils no capture") {
  if (!has_gpu()) {
    std::cerr << "skipped: there is no GPU\n";
    return;
  }
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  spin(stream, 1);  // loading a kernel may wait
  for (const auto check : {check_times, check_capture, check_capture_elsewhere}) {
    lk::profiler profile{lk::gpu{stream}};
    check(profile, stream);
    CHECK(cudaGetLastError() == cudaSuccess);
  }
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

}  // namespace
}  // namespace llmkit_test
