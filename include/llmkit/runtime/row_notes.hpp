// Scratch in which one kernel of an operation leaves a little about each row for the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/runtime/executor.hpp>

namespace llmkit::detail {

/// `row_note_bytes` for each row, aligned to 4. They outlast any run of the engine within its `gpu_scratch_bytes`.
template <class On>
std::uint32_t* row_notes(On& on, std::size_t engine_bytes, int rows, std::size_t further_bytes = 0) {
  const std::size_t before = has_warps<On> ? engine_bytes : 0;
  const std::size_t words_before = before / sizeof(std::uint32_t);
  return executor<On>::scratch(on, before + static_cast<std::size_t>(rows) * row_note_bytes + further_bytes) +
         words_before;
}

/// Where the further bytes start, aligned to 16.
inline std::byte* after_notes(std::uint32_t* notes, int rows) {
  std::byte* end = reinterpret_cast<std::byte*>(notes) + static_cast<std::size_t>(rows) * row_note_bytes;
  return end + -reinterpret_cast<std::uintptr_t>(end) % 16;
}

}  // namespace llmkit::detail
