// Runs operations on the calling thread, with the engine that the GPU runs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/expert_grouping.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/engine/wide/run_row.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/kernels/blocks_kernel.hpp>
#include <llmkit/kernels/grouping_layout.hpp>
#include <llmkit/runtime/executor.hpp>
#include <llmkit/team/serial.hpp>
#include <memory>
#include <vector>

namespace llmkit {

/// Says that the data lives in host memory, and holds the scratch memory. Use one for each thread.
class cpu {
 public:
  /// After this, no call with this chain and within these sizes allocates scratch.
  template <class Chain>
  void reserve(const Chain& chain, std::int64_t rows, std::int64_t width) {
    detail::check_shape("reserve: the batch", rows, width);
    const detail::demand wanted = detail::demand_of(chain);
    grow(wanted, static_cast<int>(width));
    at_least(words_, detail::select_scratch_bytes(wanted, 1, static_cast<int>(width), false) / sizeof(std::uint32_t));
    at_least(words_, static_cast<std::uint32_t>(rows) * detail::row_note_bytes / sizeof(std::uint32_t));
    block_memory();
  }

  /// Reserves for `verify_by_rejection` with a `drafter` that has `draft_chain`.
  template <class Chain, class DraftChain>
  void reserve(const Chain& chain, std::int64_t rows, std::int64_t width, const DraftChain& draft_chain) {
    reserve(chain, rows, width);
    reserve(draft_chain, rows, width);
    const std::size_t bytes = static_cast<std::size_t>(rows) * detail::row_note_bytes +
                              detail::draft_score_bytes(static_cast<int>(rows), static_cast<int>(width));
    at_least(words_, bytes / sizeof(std::uint32_t));
  }

  /// Reserves for `group_by_expert`.
  void reserve(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
    const int slots = detail::count_slots(grouping, tokens, k);
    at_least(words_, detail::most_grouping_bytes(slots, grouping.experts, false) / sizeof(std::uint32_t));
    block_memory();
  }

 private:
  friend struct detail::executor<cpu>;

  struct alignas(16) block_bytes {
    std::byte bytes[detail::max_large_block_bytes];
  };

  static void at_least(auto& array, std::size_t size) { array.resize(std::max(array.size(), size)); }

  std::byte* block_memory() {
    if (!block_) block_ = std::make_unique<block_bytes>();
    return block_->bytes;
  }

  void grow(const detail::demand& wanted, int width) {
    if (!storage_) storage_ = std::make_unique<detail::row_storage>();
    if (detail::needs_global_summaries(width)) at_least(summaries_, detail::summary_floats(width, wanted.moments));
    at_least(overlay_, detail::overlay_size_for(wanted, width).total() / sizeof(detail::tile_bits));
  }

  std::unique_ptr<detail::row_storage> storage_;
  std::vector<float> summaries_;
  std::vector<detail::tile_bits> overlay_;
  std::unique_ptr<block_bytes> block_;
  std::vector<std::uint32_t> words_;
};

template <>
struct detail::executor<cpu> {
  static constexpr int warp_size = 1;

  static place_facts facts(const cpu& /*on*/) { return {.is_host = true}; }

  template <class Chain, class T, class Job>
  static void run(cpu& on, const Chain& chain, const batch<T>& input, const Job& job) {
    require_exact_math<T>();
    on.grow(demand_of(chain), input.scores.width);
    const byte_span overlay = arena_span(on.overlay_.data(), on.overlay_.size() * sizeof(tile_bits));
    const row_share whole{.turns_ahead = cpu_turns_ahead, .summaries = on.summaries_.data(), .memory = {overlay, {}}};
    for (int row = 0; row < input.scores.count; ++row) {
      run_row(serial_team{}, *on.storage_, chain, input, job, row, whole);
    }
  }

  template <class Work>
  static void run(cpu& on, const block_grid& grid, const Work& work) {
    require_exact_math<Work>();
    std::byte* memory = on.block_memory();
    for (int block = 0; block < grid.blocks; ++block) work(serial_team{}, block, memory);
  }

  static std::uint32_t* scratch(cpu& on, std::size_t bytes) {
    cpu::at_least(on.words_, bytes / sizeof(std::uint32_t));
    return on.words_.data();
  }

  static int multiprocessors(const cpu& /*on*/) { return 1; }
  static launch_shape forced_shape(const cpu& /*on*/) { return {0, 0}; }
  static std::uint32_t* tickets(cpu& /*on*/) { return nullptr; }

 private:
  template <class Any>
  static void require_exact_math() {
#if defined(__ASSOCIATIVE_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
    static_assert(sizeof(Any) == 0,
                  "llmkit::cpu needs infinity, NaN and sums in order: build this file without -ffast-math");
#endif
  }
};

}  // namespace llmkit
