// Division by a number that the host knows, in two instructions where a GPU's own takes twenty.
#pragma once

#include <bit>
#include <cstdint>
#include <llmkit/core/config.hpp>

namespace llmkit::detail {

/// Exact for every dividend from 0 to `INT32_MAX`.
class divisor {
 public:
  /// `value` is 1 or more.
  constexpr explicit divisor(int value = 1)
      : value_(value),
        shift_(31 + static_cast<int>(std::bit_width(static_cast<unsigned>(value - 1)))),
        factor_(static_cast<std::uint32_t>((std::uint64_t{1} << shift_) / static_cast<unsigned>(value) + 1)) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int value() const { return value_; }

  LLMKIT_HOST_DEVICE friend constexpr int operator/(int dividend, divisor by) {
    return static_cast<int>(std::uint64_t{static_cast<std::uint32_t>(dividend)} * by.factor_ >> by.shift_);
  }

  LLMKIT_HOST_DEVICE friend constexpr int operator%(int dividend, divisor by) {
    return dividend - dividend / by * by.value_;
  }

 private:
  int value_;
  int shift_;
  std::uint32_t factor_;
};

}  // namespace llmkit::detail
