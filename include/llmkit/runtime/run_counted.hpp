// Launches a selection by counting.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/kernels/select_counted.hpp>
#include <llmkit/kernels/select_ranked.hpp>
#include <llmkit/runtime/executor.hpp>

namespace llmkit::detail {

/// `bytes` of the place's scratch, aligned to 16.
template <class On>
std::byte* aligned_scratch(On& on, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  auto* first = reinterpret_cast<std::byte*>(executor<On>::scratch(on, bytes + alignment_slack));
  return first + -reinterpret_cast<std::uintptr_t>(first) % 16;
}

/// `scratch` is aligned and has `count_scratch_bytes`; or is null, and is taken from the place.
template <class On, class Source>
void run_counted(On& on, const Source& source, const index_targets& targets, std::byte* scratch = nullptr) {
  using place = executor<On>;
  const int rows = source.rows();
  const int width = source.width();
  if (rows == 0) return;
  const int multiprocessors = place::multiprocessors(on);
  if constexpr (has_warps<On>) {
    if (width <= max_ranked_width) {
      const int each = threads_per_ranked_key(rows, multiprocessors);
      return place::run(on, block_grid{rows, each * words_for(width), sizeof(ranked_storage)},
                        ranked_selection<Source>{each == 4, source, targets});
    }
  }
  const launch_shape shape = choose_count_shape(rows, width, multiprocessors, place::forced_shape(on));
  const count_layout layout = lay_out_count(width, shape.splits);
  const auto rows_at_once = static_cast<std::size_t>(has_warps<On> ? rows : 1);
  if (scratch == nullptr) scratch = aligned_scratch(on, layout.global_bytes_per_row * rows_at_once);
  std::uint32_t* tickets = shape.splits > 1 ? place::tickets(on) : nullptr;
  place::run(on, block_grid{rows * shape.splits, warps_on<On>(shape.threads), layout.block_bytes()},
             counted_selection<Source>{layout, scratch, tickets, source, targets});
}

}  // namespace llmkit::detail
