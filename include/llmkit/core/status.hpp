// What only the device can see about a row.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>

namespace llmkit {

/// The token of a dead row. It is no id, and differs from the -1 of a padding row.
inline constexpr int dead_token = -2;

/// A set of flags.
enum class row_status : std::uint32_t {
  ok = 0,
  dead = 1,       ///< No entry was left to choose from.
  saw_nan = 2,    ///< The input held a NaN, which was removed.
  refused = 4,    ///< The row is past a limit that the host could not check. It is `dead` too.
  truncated = 8,  ///< A list of indices did not fit its output.
  stale = 16,     ///< The weights of an `lm_head` have changed since its `refresh`, so the row was computed in full.
};

LLMKIT_HOST_DEVICE constexpr row_status operator|(row_status a, row_status b) {
  return static_cast<row_status>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}

/// Whether `status` holds any of `flags`.
LLMKIT_HOST_DEVICE constexpr bool has(row_status status, row_status flags) {
  return (static_cast<std::uint32_t>(status) & static_cast<std::uint32_t>(flags)) != 0;
}

namespace detail {

/// A refused row is dead too.
LLMKIT_DETAIL_INLINE constexpr row_status status_of_dead(bool is_refused) {
  return is_refused ? row_status::dead | row_status::refused : row_status::dead;
}

LLMKIT_DETAIL_INLINE constexpr row_status status_of_input(bool saw_nan) {
  return saw_nan ? row_status::saw_nan : row_status::ok;
}

inline constexpr row_status refused_status = status_of_dead(true);

}  // namespace detail
}  // namespace llmkit
