// How much memory is in use, and whether a step adds to it.
#pragma once

#include <dlfcn.h>
#include <malloc.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "backend/backend.hpp"

namespace llmkit_test {

inline std::int64_t host_bytes_in_use() {
  if (void* ask_asan = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes")) {  // it replaces the heap
    return static_cast<std::int64_t>(reinterpret_cast<std::size_t (*)()>(ask_asan)());
  }
  const auto heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

/// What `step` keeps, or "". A leak repeats, but the driver's caches and other users of the device do not, so the step
/// has three tries.
inline std::string leak_of(const backend& on, const std::function<void()>& step) {
  constexpr int allocators_caches = 64 << 10;
  std::int64_t on_host = 0;
  std::int64_t on_device = 0;
  for (int tries = 0; tries < 3; ++tries) {
    on_host = -host_bytes_in_use();
    on_device = -on.device_bytes_in_use();
    step();
    on_host += host_bytes_in_use();
    on_device += on.device_bytes_in_use();
    if (on_host <= allocators_caches && on_device <= 0) return "";
  }
  return std::to_string(on_host) + " bytes on the host and " + std::to_string(on_device) + " on the device";
}

}  // namespace llmkit_test
