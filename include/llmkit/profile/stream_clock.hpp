// Times work on a CUDA stream, with events.
#pragma once

#include <cuda_runtime_api.h>

#include <llmkit/core/errors.hpp>
#include <llmkit/profile/format.hpp>
#include <llmkit/runtime/cuda_calls.hpp>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace llmkit::detail {

class stream_clock {
  struct event_destroy {
    void operator()(cudaEvent_t event) const { (void)cudaEventDestroy(event); }
  };

 public:
  using mark = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, event_destroy>;

  explicit stream_clock(cudaStream_t stream) : stream_(stream), device_(current_device()) {}

  mark now() {
    require_current(device_, "scope: this profiler");
    if (is_capturing(stream_)) {
      refuse("scope: the stream is being captured, so nothing runs on it; put the scope around the graph's launch");
    }
    mark moment = spare_event();
    check_cuda(cudaEventRecord(moment.get(), stream_), "recording an event");
    return moment;
  }

  static bool has_passed(const mark& moment) {
    const relaxed_capture_mode relaxed;
    const cudaError_t state = cudaEventQuery(moment.get());
    if (state != cudaErrorNotReady) check_cuda(state, "asking about an event");
    return state == cudaSuccess;
  }

  static void wait_for(const mark& moment) {
    const relaxed_capture_mode relaxed;
    check_cuda(cudaEventSynchronize(moment.get()), "waiting for an event");
  }

  /// Both have passed. Their events are used again.
  double nanoseconds_between(mark start, mark stop) {
    const relaxed_capture_mode relaxed;
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "reading the time between two events");
    spare_.push_back(std::move(start));
    spare_.push_back(std::move(stop));
    return double{milliseconds} * 1e6;
  }

  [[nodiscard]] device_description describe() const {
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, device_), "querying the device");
    return {.type = "CUDA",
            .id = text_of(device_),
            .name = properties.name,
            .arch = text_of(properties.major, properties.minor),
            .multiprocessors = properties.multiProcessorCount,
            .clock_khz = device_attribute(cudaDevAttrClockRate, device_),
            .memory_clock_khz = device_attribute(cudaDevAttrMemoryClockRate, device_),
            .bus_bits = properties.memoryBusWidth};
  }

 private:
  mark spare_event() {
    if (spare_.empty()) {
      cudaEvent_t event = nullptr;
      check_cuda(cudaEventCreate(&event), "making an event");
      return mark(event);
    }
    mark event = std::move(spare_.back());
    spare_.pop_back();
    return event;
  }

  cudaStream_t stream_;
  int device_;
  std::vector<mark> spare_;
};

}  // namespace llmkit::detail
