// The sizes of index at which to time a sparse kernel.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/limits.hpp>

namespace llmkit {

/// 5%, 10% and so on to 100% of `neurons`, each rounded up to `multiple` and none above `neurons`. Sizes may repeat.
inline std::array<int, 20> index_sizes(std::int64_t neurons, std::int64_t multiple = 1024) {
  if (neurons < 1 || neurons > max_width) {
    detail::refuse("index_sizes: neurons is ", neurons, "; it must be 1 to ", max_width);
  }
  if (multiple < 1) detail::refuse("index_sizes: multiple is ", multiple, "; it must be 1 or more");
  const std::int64_t unit = std::min(multiple, neurons);
  std::array<int, 20> sizes{};
  std::int64_t twentieths = 0;
  for (int& size : sizes) {
    const std::int64_t units = (++twentieths * neurons + 20 * unit - 1) / (20 * unit);
    size = static_cast<int>(std::min(units * unit, neurons));
  }
  return sizes;
}

}  // namespace llmkit
