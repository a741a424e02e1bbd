// What `select` reads besides a plain matrix: a window of each row, or one row that is pooled over the batch.
#pragma once

#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/core/rows.hpp>

namespace llmkit {

/// How a column becomes one score. A column with no live entry is removed.
enum class pool : std::uint8_t {
  max,       ///< Its best score.
  relu_sum,  ///< The sum of its positive scores.
};

namespace detail {

/// Some of the entries of a row.
struct window {
  int start = 0;
  int width = 0;
};

struct window_bounds {
  param<int> starts = 0;
  param<int> lengths = INT32_MAX;

  /// It lies within the row, whatever the bounds say.
  [[nodiscard]] LLMKIT_DETAIL_INLINE window of(int row, int row_width) const {
    const int start = smaller(larger(starts[row], 0), row_width);
    return {start, smaller(larger(lengths[row], 0), row_width - start)};
  }
};

template <batch_view Input>
struct windowed_view {
  Input input;
  window_bounds bounds;
};

template <batch_view Input>
struct pooled_view {
  Input input;
  pool by;
};

/// A `param<int>`, or an array with an integer for each row.
class row_bound {
 public:
  template <class Value>
    requires std::convertible_to<Value, param<int>>
  row_bound(const Value& value) : value_(value) {}

  template <array_like Values>
    requires wide_integer<element_of<Values>>
  row_bound(Values&& values) : value_(per_row(values)) {}

  [[nodiscard]] const param<int>& value() const { return value_; }

 private:
  param<int> value_;
};

}  // namespace detail

/// What `windows` returns.
template <class Input>
using windowed_rows = detail::windowed_view<Input>;

/// What `pooled` returns.
template <class Input>
using pooled_rows = detail::pooled_view<Input>;

/// Of each row of `input`, the `lengths` entries from `starts` on. Ids count from the window's start.
///
/// Each bound is an array with an entry for every row, a number, `on_device(...)` or `per_row(...)`. A negative one
/// counts as 0, as does that of a row without a slot. The row's end clips the window, and nothing outside it is read.
template <detail::batch_view Input>
windowed_rows<Input> windows(const Input& input, const detail::row_bound& starts,
                             const detail::row_bound& lengths = INT32_MAX) {
  return {input, {starts.value(), lengths.value()}};
}

/// One row, with a score for each column of `input`. The padding rows of `first_rows` take no part.
template <detail::batch_view Input>
pooled_rows<Input> pooled(const Input& input, pool by) {
  return {input, by};
}

}  // namespace llmkit
