// The limits that operations check before they launch.
#pragma once

namespace llmkit {

/// The most entries in a row. At this width a row's mass still fits 64 bits of fixed point.
inline constexpr int max_width = 1 << 22;

/// The most stages in a chain. The engine holds sets of stages in 32-bit masks.
inline constexpr int max_stages = 32;

}  // namespace llmkit
