// How far the end of one text overlaps the start of another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <llmkit/core/cxx20.hpp>
#include <string_view>
#include <vector>

namespace llmkit {

/// The length of the longest tail of `text` that begins `other`, which may be all of either. Time is linear in the
/// shorter of the two.
[[nodiscard]] inline std::size_t overlap_length(std::string_view text, std::string_view other) {
  const std::size_t most = std::min(text.size(), other.size());

  // Knuth, Morris and Pratt: fallbacks[n] is the longest shorter tail of the first n bytes of `other` that begins it.
  std::vector<std::size_t> fallbacks(most + 1);
  const auto extended = [&](std::size_t length, char byte) {
    while (length > 0 && other[length] != byte) length = fallbacks[length];
    return other[length] == byte ? length + 1 : 0;
  };
  for (std::size_t n = 1; n < most; ++n) fallbacks[n + 1] = extended(fallbacks[n], other[n]);

  std::size_t length = 0;
  for (const char byte : text.substr(text.size() - most)) length = extended(length, byte);
  return length;
}

}  // namespace llmkit
