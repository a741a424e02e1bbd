// The limits that operations check before they launch.
#pragma once

namespace llmkit {

/// The most entries in a row. At this width a row's mass still fits 64 bits of fixed point.
inline constexpr int max_width = 1 << 22;

/// The most columns of an `lm_head`.
inline constexpr int max_depth = 1 << 14;

/// The most rows in a batch, and the most slots, pairs or entries in a list of indices. A grid's threads can step past
/// it within an `int`.
inline constexpr int max_count = 1 << 30;

/// The most stages in a chain. The engine holds sets of stages in 32-bit masks.
inline constexpr int max_stages = 32;

/// The most tokens in a row of a history's table.
inline constexpr int max_history = 1 << 20;

/// The most entries in a row's list of ids, values or mask words.
inline constexpr int max_list = 1 << 22;

/// The most tokens in a marker of `thinking_budget`, and in its message.
inline constexpr int max_marker = 128;

/// The most entries that `score_tokens` or `route` lists for a row, and the most tokens that `score_tokens` looks up.
inline constexpr int max_top = 1024;

/// The most groups in a row, and the most entries that make a group's score.
inline constexpr int max_groups = 1024;

/// The most stages in a chain that choose groups.
inline constexpr int max_group_stages = 4;

}  // namespace llmkit
