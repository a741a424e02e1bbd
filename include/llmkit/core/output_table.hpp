// An output with several values for each row.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/rows.hpp>

namespace llmkit::detail {

/// Made from a rank-2 mdspan. `Array` is `id_output` or an `output_array`. Left out, it is not `given`, and has width
/// 0.
template <class Array>
class output_table {
 public:
  output_table() = default;

  template <matrix_view View>
    requires std::constructible_from<Array, typename View::data_handle_type>
  output_table(const View& view)
      : first_(view.data_handle()),
        stride_(static_cast<std::int64_t>(view.stride(0))),
        entry_stride_(static_cast<std::int64_t>(view.stride(1))),
        count_(static_cast<std::int64_t>(view.extent(0))),
        width_(input_array::saturate(view.extent(1))) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE bool given() const { return first_.given(); }
  [[nodiscard]] LLMKIT_HOST_DEVICE int width() const { return width_; }

  template <class Value>
  LLMKIT_HOST_DEVICE void write(int row, int column, Value value) const {
    if (given()) first_.write(row * stride_ + column, value);
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE auto read(int row, int column) const { return first_.read(row * stride_ + column); }

  /// The table as a matrix of 32-bit ids; null if its ids have 64 bits.
  [[nodiscard]] matrix<std::int32_t> words() const { return {first_.words(), stride_, 0, width_}; }

  [[nodiscard]] LLMKIT_HOST_DEVICE int element_bytes() const { return first_.element_bytes(); }
  [[nodiscard]] region memory() const {
    return {first_.memory().data, element_bytes(), count_, width_, stride_, entry_stride_};
  }

 private:
  Array first_;
  std::int64_t stride_ = 0;
  std::int64_t entry_stride_ = 1;
  std::int64_t count_ = 0;
  int width_ = 0;
};

}  // namespace llmkit::detail
