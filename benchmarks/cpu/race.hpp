// Times samplers side by side, one row a call.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace bench {

using row = std::vector<float>;

using contender = std::function<int(std::span<const float>)>;

/// The median time a call of each contender, in microseconds. They take turns at a lap over all the rows, so that a
/// busy spell of the machine falls on them alike.
inline std::vector<double> race(std::span<const contender> contenders, std::span<const row> rows, std::size_t laps) {
  using clock = std::chrono::steady_clock;
  std::vector<std::vector<double>> times(contenders.size());
  for (std::size_t lap = 0; lap < laps; ++lap) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      contenders[i](rows.back());  // untimed: brings its own buffers back into the cache
      const auto start = clock::now();
      for (const row& logits : rows) contenders[i](logits);
      const std::chrono::duration<double, std::micro> elapsed = clock::now() - start;
      times[i].push_back(elapsed.count() / static_cast<double>(rows.size()));
    }
  }

  std::vector<double> medians;
  for (std::vector<double>& samples : times) {
    std::ranges::sort(samples);
    medians.push_back(samples[samples.size() / 2]);
  }
  return medians;
}

}  // namespace bench
