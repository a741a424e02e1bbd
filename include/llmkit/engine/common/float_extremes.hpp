// The maximum of many floats on a CPU.
#pragma once

#include <llmkit/core/keys.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Finds the largest of some floats from their bits. Compilers vectorise a maximum of integers, but not one of floats.
template <class Bits>
class float_extremes {
  using signed_bits = std::make_signed_t<Bits>;

 public:
  LLMKIT_DETAIL_INLINE explicit float_extremes(Bits first)
      : signed_max_(static_cast<signed_bits>(first)), unsigned_min_(first), unsigned_max_(first) {}

  LLMKIT_DETAIL_INLINE void add(Bits bits) {
    signed_max_ = larger(signed_max_, static_cast<signed_bits>(bits));
    unsigned_min_ = smaller(unsigned_min_, bits);
    unsigned_max_ = larger(unsigned_max_, bits);
  }

  /// If all are negative, the largest has the smallest magnitude.
  [[nodiscard]] LLMKIT_DETAIL_INLINE Bits max() const {
    return signed_max_ >= 0 ? static_cast<Bits>(signed_max_) : unsigned_min_;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_nan(Bits minus_infinity) const {
    const auto infinity = static_cast<signed_bits>(static_cast<Bits>(minus_infinity << 1) >> 1);
    return unsigned_max_ > minus_infinity || signed_max_ > infinity;
  }

 private:
  signed_bits signed_max_;
  Bits unsigned_min_;
  Bits unsigned_max_;
};

}  // namespace llmkit::detail
