// The counters of a pool of overlays, outside a kernel.
#pragma once

#include <array>
#include <cstdint>
#include <llmkit/engine/wide/overlay/pool.hpp>

namespace llmkit_test {

struct pool_counters {
  using pool = llmkit::detail::overlay_pool;

  /// As they are a few laps before they wrap around.
  explicit pool_counters(std::uint32_t laps_left) { words.fill(0 - laps_left * pool::ring_units); }

  [[nodiscard]] bool is_all_back() const {
    std::uint32_t back = 0;
    const std::uint32_t leased = words[pool::sectors];
    for (std::uint32_t sector = 0; sector < pool::sectors; ++sector) {
      back += (words[sector] - (leased - leased % pool::ring_units)) / pool::sectors;
    }
    return back == leased % pool::ring_units;
  }

  std::array<std::uint32_t, pool::sectors + 1> words{};
};

}  // namespace llmkit_test
