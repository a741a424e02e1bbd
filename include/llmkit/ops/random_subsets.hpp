// Seeded random indices, for testing and timing sparse kernels.
#pragma once

#include <llmkit/ops/check_indices.hpp>
#include <llmkit/runtime/run_select.hpp>

namespace llmkit {

/// Lists, for each row, `shape.size` distinct ids below `shape.width`, ascending. Every such subset is equally likely.
///
/// With the same noise, a larger subset holds every smaller one. It needs the scratch of `select` on this shape.
template <detail::place On>
void random_subsets(On&& on, const subset_shape& shape, const rng& noise, const index_outputs& out) {
  detail::check_shape("random_subsets: the shape", shape.rows, shape.width);
  if (shape.size < 0 || shape.size > shape.width) {
    detail::refuse("random_subsets: size is ", shape.size, "; it must be 0 to the width, ", shape.width);
  }
  const detail::subset_source source{static_cast<int>(shape.rows), static_cast<int>(shape.width),
                                     static_cast<int>(shape.size), noise};
  detail::call_checker call(on, source.rows(), source.width());
  call.runs(chain(), noise, detail::chain_use::reads);
  detail::refuse_scores("random_subsets", out);
  const detail::index_targets targets = detail::check_index_outputs(call, out, source.rows(), source.width());
  if (targets.has_list && shape.rows > 0 && shape.size > targets.capacity) {
    detail::refuse("random_subsets: size is ", shape.size, ", but the list has a capacity of ", targets.capacity);
  }
  detail::run_counted(on, source, targets,
                      [&](const detail::block_grid& grid, const auto& work) { detail::run_work(on, grid, work); });
}

}  // namespace llmkit
