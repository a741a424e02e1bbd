// Runs the engine on the calling thread, as a team of one.
#pragma once

#include <cstddef>
#include <llmkit/engine/wide/run_row.hpp>
#include <llmkit/kernels/blocks_kernel.hpp>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/scratch_layouts.hpp>
#include <llmkit/team/serial.hpp>

namespace llmkit::detail {

template <>
struct launcher<cpu> {
  template <class Chain, class T, class Job>
  static void rows(cpu& on, const demand& wanted, const Chain& chain, const batch<T>& input, const Job& job) {
    static_assert(sizeof(row_storage) <= max_large_block_bytes);
    require_exact_math<T>();
    const auto scratch = carve<wide_scratch>(on, wanted, input.scores.count, input.scores.width);
    auto& storage = *reinterpret_cast<row_storage*>(executor<cpu>::block_memory(on));
    const row_share whole{.turns_ahead = cpu_turns_ahead,
                          .summaries = scratch.summaries,
                          .memory = {{scratch.overlays, scratch.overlay_bytes}, {}}};
    for (int row = 0; row < input.scores.count; ++row) run_row(serial_team{}, storage, chain, input, job, row, whole);
  }

  template <block_work<serial_team> Work>
  static void blocks(cpu& on, const block_grid& grid, const Work& work) {
    require_exact_math<Work>();
    std::byte* memory = executor<cpu>::block_memory(on);
    for (int block = 0; block < grid.blocks; ++block) work(serial_team{}, block, memory);
  }

 private:
  template <class Any>
  static void require_exact_math() {
#if defined(__ASSOCIATIVE_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
    static_assert(sizeof(Any) == 0,
                  "llmkit::cpu needs infinity, NaN and sums in order: build this file without -ffast-math");
#endif
  }
};

}  // namespace llmkit::detail
