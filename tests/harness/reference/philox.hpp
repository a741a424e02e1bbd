// Philox4x32-10 (Salmon et al., 2011), written apart from the library's so that the two check each other.
#pragma once

#include <array>
#include <cstdint>

namespace llmkit_test::reference {

using philox_counter = std::array<std::uint32_t, 4>;
using philox_key = std::array<std::uint32_t, 2>;

constexpr std::uint32_t low_half(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
constexpr std::uint32_t high_half(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

constexpr philox_counter philox(philox_counter c, philox_key key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = 0xD2511F53ULL * c[0];
    const std::uint64_t second = 0xCD9E8D57ULL * c[2];
    c = {high_half(second) ^ c[1] ^ key[0], low_half(second), high_half(first) ^ c[3] ^ key[1], low_half(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return c;
}

}  // namespace llmkit_test::reference
