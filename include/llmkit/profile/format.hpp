// What the writer and the readers of a profile agree on.
#pragma once

#include <cstdint>
#include <string>

namespace llmkit {

/// The most scopes inside each other.
inline constexpr int max_scope_depth = 1000;

namespace detail {

/// Proton's format has no version. Ours is a member of the root, which Proton's viewer passes over.
inline constexpr int profile_version = 1;
inline constexpr const char* profile_version_key = "llmkit_format";

/// A figure that is not known is 0.
struct device_description {
  std::string type = {};  ///< "CUDA", "HIP" or "CPU".
  std::string id = {};
  std::string name = {};
  std::string arch = {};  ///< "90" for sm_90, or "gfx942".
  std::int64_t multiprocessors = 0;
  std::int64_t clock_khz = 0;
  std::int64_t memory_clock_khz = 0;
  std::int64_t bus_bits = 0;
};

}  // namespace detail
}  // namespace llmkit
