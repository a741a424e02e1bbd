// How many neurons a batch activates, measured on recorded activations.
#pragma once

#include <cstdint>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/batch_unions.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace llmkit {

/// Shuffles `rows` rows of activations into batches, drops the remainder, and counts for each batch the neurons that
/// are above 0 in any of its rows.
///
/// `read(first_row)` returns a matrix with one or more rows from that one on, in the memory of `on`. It is called in
/// order, and may reuse that memory each time. The result does not depend on the size of the pieces. This call
/// allocates, and waits for its result.
template <detail::place On, class Read>
  requires detail::matrix_view<std::remove_cvref_t<std::invoke_result_t<Read&, std::int64_t>>>
activation_stats measure_activation(On&& on, std::int64_t rows, Read&& read, const activation_options& options = {}) {
  if (rows < 1 || rows > max_count)
    detail::refuse("measure_activation: rows is ", rows, "; it must be 1 to ", max_count);
  if (options.batch_size < 1 || options.batch_size > rows) {
    detail::refuse("measure_activation: batch_size is ", options.batch_size, "; it must be 1 to the rows, ", rows);
  }
  std::optional<detail::batch_unions<std::remove_reference_t<On>>> unions;
  for (std::int64_t done = 0;;) {
    const auto piece = detail::as_batch("activations", read(std::as_const(done))).scores;
    if (piece.count == 0 || piece.count > rows - done) {
      detail::refuse("the piece from row ", done, " has ", piece.count, " rows; it must have 1 to ", rows - done);
    }
    detail::call_checker(on, piece.count, piece.width).reads("activations", piece);
    if (!unions) unions.emplace(on, static_cast<int>(rows), piece.width, options);
    unions->add(piece, static_cast<int>(done));
    done += piece.count;
    if (options.progress) options.progress(done, rows);
    if (done == rows) return unions->stats();
  }
}

/// Measures activations that are in memory at once.
template <detail::place On, detail::matrix_view View>
activation_stats measure_activation(On&& on, const View& activations, const activation_options& options = {}) {
  const auto read = [&](std::int64_t /*first_row*/) { return activations; };
  return llmkit::measure_activation(on, static_cast<std::int64_t>(activations.extent(0)), read, options);
}

}  // namespace llmkit
