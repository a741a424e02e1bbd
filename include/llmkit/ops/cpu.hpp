// Runs operations on the calling thread, with the engine that the GPU runs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/engine/run_row.hpp>
#include <llmkit/engine/tuning.hpp>
#include <llmkit/ops/executor.hpp>
#include <llmkit/team/serial.hpp>
#include <memory>
#include <vector>

namespace llmkit {

/// Says that the data lives in host memory, and holds the scratch memory. Use one for each thread.
class cpu {
 public:
  /// After this, no call with this chain and at most this width allocates.
  template <class Chain>
  void reserve(const Chain& chain, std::int64_t rows, std::int64_t width) {
    detail::check_shape("reserve: the batch", rows, width);
    grow(detail::demand_of(chain), static_cast<int>(width));
  }

 private:
  friend struct detail::executor<cpu>;

  void grow(const detail::demand& wanted, int width) {
    if (!storage_) storage_ = std::make_unique<detail::row_storage>();
    const auto at_least = [](auto& array, std::size_t size) { array.resize(std::max(array.size(), size)); };
    if (detail::spills(width)) at_least(summaries_, detail::summary_floats(width, wanted.moments));
    at_least(overlay_, detail::overlay_size_for(wanted, width).total() / sizeof(detail::tile_bits));
  }

  std::unique_ptr<detail::row_storage> storage_;
  std::vector<float> summaries_;
  std::vector<detail::tile_bits> overlay_;
};

template <>
struct detail::executor<cpu> {
  static call_checker checker_for(const cpu& /*on*/, int rows) { return {rows, nullptr}; }

  template <class Chain, class T, class Job>
  static void run(cpu& on, const Chain& chain, const batch<T>& input, const Job& job) {
#if defined(__ASSOCIATIVE_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
    static_assert(sizeof(T) == 0,
                  "llmkit::cpu needs infinity, NaN and sums in order: build this file without -ffast-math");
#endif
    on.grow(demand_of(chain), input.scores.width);
    const byte_span overlay = arena_span(on.overlay_.data(), on.overlay_.size() * sizeof(tile_bits));
    const row_share whole{.turns_ahead = cpu_turns_ahead, .summaries = on.summaries_.data(), .memory = {overlay, {}}};
    for (int row = 0; row < input.scores.count; ++row) {
      run_row(serial_team{}, *on.storage_, chain, input, job, row, whole);
    }
  }
};

}  // namespace llmkit
