// The noise of a draw, in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "reference/philox.hpp"

namespace llmkit_test::reference {

struct noise {
  std::uint64_t seed = 0;
  std::uint64_t step = 0;
  std::uint32_t stream = 0;  ///< The row's number if the batch shares a seed, and else 0.

  /// `-ln E(id)`. One id in each tile of 128 has the tile's least `E`, and the others add a variable of their own.
  [[nodiscard]] double gumbel(std::uint32_t id) const {
    const philox_counter tile = words(0x80000000 | id / 128);
    const double least = exponential(tile[0]) / 128;
    return -std::log(id % 128 == tile[1] % 128 ? least : least + exponential(words(id)[0]));
  }

  [[nodiscard]] double coin() const { return uniform(words(0x40000000)[0]); }

 private:
  [[nodiscard]] philox_counter words(std::uint32_t index) const {
    return philox({index, stream, low_half(step), high_half(step)}, {low_half(seed), high_half(seed)});
  }

  static double uniform(std::uint32_t word) { return std::min((word + 0.5) / 0x1p32, 1 - 0x1p-24); }
  static double exponential(std::uint32_t word) { return -std::log1p(-uniform(word)); }
};

}  // namespace llmkit_test::reference
