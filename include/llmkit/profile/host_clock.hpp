// Times work on the calling thread.
#pragma once

#include <chrono>
#include <fstream>
#include <llmkit/profile/format.hpp>
#include <string>
#include <thread>

namespace llmkit::detail {

class host_clock {
 public:
  using mark = std::chrono::steady_clock::time_point;

  static mark now() { return std::chrono::steady_clock::now(); }
  static bool has_passed(mark /*moment*/) { return true; }
  static void wait_for(mark /*moment*/) {}

  static double nanoseconds_between(mark start, mark stop) {
    return std::chrono::duration<double, std::nano>(stop - start).count();
  }

  static device_description describe() {
    return {.type = "CPU", .id = "0", .name = model_name(), .multiprocessors = std::thread::hardware_concurrency()};
  }

 private:
  /// Empty where the system does not tell.
  static std::string model_name() {
    std::ifstream facts("/proc/cpuinfo");
    for (std::string line; std::getline(facts, line);) {
      const auto colon = line.find(": ");
      if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
    }
    return {};
  }
};

}  // namespace llmkit::detail
