// Runs of tiles and of bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/noise.hpp>

namespace llmkit::detail {

LLMKIT_HOST_DEVICE constexpr int tiles_in(int width) { return (width + tile_width - 1) / tile_width; }

struct tile_span {
  int begin = 0;
  int end = 0;
};

struct byte_span {
  std::byte* data = nullptr;
  std::uint32_t size = 0;
};

template <std::size_t Size>
LLMKIT_DETAIL_INLINE byte_span span_of(std::byte (&bytes)[Size]) {
  return {bytes, static_cast<std::uint32_t>(Size)};
}

}  // namespace llmkit::detail
