// A clock that a test sets, and that can lag like a GPU.
#pragma once

#include <llmkit/profile/recorder.hpp>
#include <stdexcept>

namespace llmkit_test {

struct clock_script {
  double time = 0;
  double reached = 0;  ///< Later marks are still in flight.
  int waits = 0;
  int intervals_read = 0;
  bool broken = false;
};

struct scripted_clock {
  using mark = double;
  clock_script* script;

  [[nodiscard]] mark now() const { return script->broken ? throw std::runtime_error("no clock") : script->time; }
  [[nodiscard]] bool has_passed(mark moment) const { return moment <= script->reached; }

  void wait_for(mark moment) const {
    script->reached = moment;
    ++script->waits;
  }

  [[nodiscard]] double nanoseconds_between(mark start, mark stop) const {
    ++script->intervals_read;
    return stop - start;
  }

  static llmkit::detail::device_description describe() {
    return {
        .type = "CUDA", .id = "3", .name = "a \"GPU\"", .arch = "80", .memory_clock_khz = 1000000, .bus_bits = 4000};
  }
};

using scripted_recorder = llmkit::detail::recorder<scripted_clock>;
using scripted_scope = scripted_recorder::open_scope;

}  // namespace llmkit_test
