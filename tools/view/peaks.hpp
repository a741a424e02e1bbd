// The most that a device can do in a second. docs/profiling.md says where the figures come from.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "profile.hpp"
#include "text.hpp"

namespace llmkit_view {

inline constexpr std::array<int, 4> flop_widths{8, 16, 32, 64};

struct architecture {
  std::string_view type = {};
  std::string_view arch = {};
  double flops8 = 0;            ///< A second, for the whole device,
  double flops8_per_cycle = 0;  ///< or for each multiprocessor and cycle.
  double bandwidth = 0;         ///< Where the clock that the device reports is not half of the data rate.
  int multiprocessors = 0;      ///< Of the one card that `flops8` is for.
};

inline constexpr std::array<architecture, 10> architectures{{
    {.type = "CUDA", .arch = "80", .flops8 = 624e12, .multiprocessors = 108},
    {.type = "CUDA", .arch = "89", .flops8 = 330.3e12, .multiprocessors = 128},
    {.type = "CUDA", .arch = "90", .flops8_per_cycle = 1513e12 / 114 / 1755e6},
    {.type = "CUDA", .arch = "100", .flops8_per_cycle = 16384},
    {.type = "CUDA", .arch = "103", .flops8_per_cycle = 16384},
    {.type = "CUDA", .arch = "120", .flops8_per_cycle = 2048},
    {.type = "HIP", .arch = "gfx90a", .flops8_per_cycle = 1024},
    {.type = "HIP", .arch = "gfx941", .flops8 = 2614.9e12, .multiprocessors = 304},
    {.type = "HIP", .arch = "gfx942", .flops8_per_cycle = 4096, .bandwidth = 5.3e12},
    {.type = "HIP", .arch = "gfx950", .flops8_per_cycle = 8192, .bandwidth = 8e12},
}};

/// All zeros if it is not known.
inline architecture architecture_of(const device& which) {
  const std::string_view arch = std::string_view(which.arch).substr(0, which.arch.find(':'));  // gfx90a:xnack-
  for (const architecture& known : architectures) {
    if (known.type == which.type && known.arch == arch) return known;
  }
  return {};
}

inline std::optional<double> if_known(double peak) { return peak > 0 ? std::optional(peak) : std::nullopt; }

/// In bytes.
inline std::optional<double> peak_bandwidth(const device& which) {
  if (const double stated = architecture_of(which).bandwidth; stated > 0) return stated;
  return if_known(2 * static_cast<double>(which.bus_bits) / 8 * static_cast<double>(which.memory_clock_khz) * 1000);
}

inline std::optional<double> peak_flops(const device& which, int width) {
  const architecture known = architecture_of(which);
  const double cycles = static_cast<double>(which.multiprocessors) * static_cast<double>(which.clock_khz) * 1000;
  return if_known((known.flops8 + known.flops8_per_cycle * cycles) * 8 / width);
}

/// Whether `peak_flops` is that of another card of the architecture, as an RTX 4090's is for an L4.
inline bool borrows_peak_flops(const device& which) {
  const int known = architecture_of(which).multiprocessors;
  return known != 0 && which.multiprocessors != 0 && which.multiprocessors != known;
}

/// As in "CUDA 0 (NVIDIA H100, sm_90)".
inline std::string title_of(const device& which) {
  const std::string arch = which.type == "CUDA" && !which.arch.empty() ? "sm_" + which.arch : which.arch;
  const std::string details = text_of(which.name, which.name.empty() || arch.empty() ? "" : ", ", arch);
  return text_of(which.type, " ", which.id, details.empty() ? "" : " (" + details + ")");
}

}  // namespace llmkit_view
