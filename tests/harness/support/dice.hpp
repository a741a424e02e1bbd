// Seeded choices that are the same with every standard library, whose distributions are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <numbers>
#include <random>
#include <utility>

namespace llmkit_test {

class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }

  /// From 0 to `count - 1`.
  int below(std::int64_t count) { return static_cast<int>(bits() % count); }

  double uniform(double low = 0, double high = 1) { return low + (high - low) * 0x1p-53 * (bits() >> 11); }

  bool chance(double probability) { return uniform() < probability; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  template <class Range>
  void shuffle(Range& range) {
    for (auto left = std::ssize(range); left > 1; --left) std::swap(range[left - 1], range[below(left)]);
  }

 private:
  std::mt19937_64 engine_;
};

/// The dice of a test's `number`-th case. Set LLMKIT_TEST_SEED for other cases than the usual ones.
inline dice dice_for(std::uint64_t number) {
  const char* seed = std::getenv("LLMKIT_TEST_SEED");
  return dice(((seed == nullptr ? 0 : std::strtoull(seed, nullptr, 10)) << 32) + number);
}

}  // namespace llmkit_test
