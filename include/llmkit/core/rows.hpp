// Views of a batch of rows.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <concepts>
#include <cstdint>
#include <cuda/std/array>
#include <cuda/std/mdspan>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/param.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit {

/// What `rows` returns. Operations take any other rank-2 mdspan with contiguous rows as well.
template <class T>
using row_span = cuda::std::mdspan<T, cuda::std::dextents<std::int64_t, 2>, cuda::std::layout_stride>;

/// `count` rows of `width` entries that start `stride` entries apart. `data` is a pointer, a span or a container.
template <detail::array_like Data>
row_span<detail::element_of<Data>> rows(Data&& data, std::int64_t count, std::int64_t width, std::int64_t stride) {
  const auto array = detail::as_array(data);
  if (count < 0) detail::refuse("rows: count is ", count, "; it must be 0 or more");
  if (width < 0) detail::refuse("rows: width is ", width, "; it must not be negative");
  if (stride < width) detail::refuse("rows: stride is ", stride, "; it must be at least the width, ", width);
  if (count > 0 && width > 0 && (array.size < width || (array.size - width) / stride < count - 1)) {
    detail::refuse("rows: data has size ", array.size, ", too small for ", count, " rows of width ", width,
                   " at stride ", stride);
  }
  using view = row_span<detail::element_of<Data>>;
  const cuda::std::array<std::int64_t, 2> strides{stride > 0 ? stride : 1, 1};
  return view(array.data, typename view::mapping_type(typename view::extents_type(count, width), strides));
}

/// `count` rows of `width` entries, back to back.
template <detail::array_like Data>
row_span<detail::element_of<Data>> rows(Data&& data, std::int64_t count, std::int64_t width) {
  return llmkit::rows(data, count, width, width);
}

/// `count` rows whose `Width` the compiler knows. `route` then compiles the one kernel for that many experts.
template <std::size_t Width, detail::array_like Data>
auto rows(Data&& data, std::int64_t count, std::int64_t stride = Width) {
  using extents = cuda::std::extents<std::int64_t, cuda::std::dynamic_extent, Width>;
  return cuda::std::mdspan<detail::element_of<Data>, extents, cuda::std::layout_stride>(
      llmkit::rows(data, count, Width, stride));
}

namespace detail {

template <class T>
concept score_type = std::same_as<T, float> || std::same_as<T, __half> || std::same_as<T, __nv_bfloat16>;

enum class score_format : std::uint8_t { float32, float16, bfloat16 };

template <score_type T>
inline constexpr score_format format_of =
    std::same_as<T, float> ? score_format::float32
                           : (std::same_as<T, __half> ? score_format::float16 : score_format::bfloat16);

template <matrix_view View>
struct padded_view {
  View view;
  param<int> live_rows;
};

/// A checked matrix of scores.
template <class T>
struct matrix {
  T* first = nullptr;
  std::int64_t stride = 0;
  int count = 0;
  int width = 0;

  [[nodiscard]] LLMKIT_HOST_DEVICE T* row(int index) const { return first + index * stride; }

  /// This memory, with elements of another type of their size.
  template <class Other>
  [[nodiscard]] matrix<Other> as() const {
    return {reinterpret_cast<Other*>(first), stride, count, width};
  }

  [[nodiscard]] region memory() const { return {first, sizeof(T), count, width, stride}; }
};

/// A matrix of any type of score. The type is a value, so that one kernel serves them all.
template <class Void>
struct any_scores {
  Void* first = nullptr;
  std::int64_t stride = 0;
  int width = 0;
  score_format format = score_format::float32;

  any_scores() = default;

  template <class T>
  LLMKIT_HOST_DEVICE any_scores(const matrix<T>& scores)
      : first(scores.first), stride(scores.stride), width(scores.width), format(format_of<std::remove_const_t<T>>) {}

  /// Returns `use(a pointer to the row, of its true type)`.
  template <class Use>
  LLMKIT_DETAIL_INLINE auto with_row(int index, Use use) const {
    if (format == score_format::float32) return use(row<float>(index));
    return format == score_format::float16 ? use(row<__half>(index)) : use(row<__nv_bfloat16>(index));
  }

 private:
  template <class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE auto* row(int index) const {
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(first) + index * stride;
  }
};

/// An operation's input. Rows from `live_rows` on are padding.
template <class T>
struct batch {
  using score = T;

  matrix<const T> scores;
  param<int> live_rows = INT32_MAX;
  int first_row = 0;  ///< The number of the first of `scores`, if they are a share of a larger batch.
};

inline void check_shape(std::string_view name, std::int64_t count, std::int64_t width) {
  if (count < 0 || count > max_count) refuse(name, " has ", count, " rows; it must have 0 to ", max_count);
  if (width < 1 || width > max_width) refuse(name, " has width ", width, "; it must be 1 to ", max_width);
}

inline void require_plain_rows(std::string_view name, std::int64_t count, std::int64_t width, std::int64_t stride,
                               std::int64_t entry_stride) {
  if (count > 0 && width > 1 && entry_stride != 1) {
    refuse(name, " has its entries ", entry_stride, " apart; rows must be contiguous");
  }
  if (count > 1 && stride < width) refuse(name, " has stride ", stride, "; it must be at least the width, ", width);
}

template <class Element, matrix_view View>
matrix<Element> as_any_matrix(std::string_view name, const View& view) {
  const auto count = static_cast<std::int64_t>(view.extent(0));
  const auto width = static_cast<std::int64_t>(view.extent(1));
  const auto stride = static_cast<std::int64_t>(view.stride(0));
  check_shape(name, count, width);
  require_plain_rows(name, count, width, stride, static_cast<std::int64_t>(view.stride(1)));
  return {view.data_handle(), stride, static_cast<int>(count), static_cast<int>(width)};
}

template <class Element, matrix_view View>
matrix<Element> as_matrix(std::string_view name, const View& view) {
  static_assert(score_type<std::remove_const_t<Element>>, "scores are float, __half or __nv_bfloat16");
  return as_any_matrix<Element>(name, view);
}

template <matrix_view View>
batch<typename View::value_type> as_batch(std::string_view name, const View& view) {
  return {.scores = as_matrix<const typename View::value_type>(name, view)};
}

template <class View>
batch<typename View::value_type> as_batch(std::string_view name, const padded_view<View>& padded) {
  return {.scores = as_batch(name, padded.view).scores, .live_rows = padded.live_rows};
}

template <class Input>
concept batch_view = requires(const Input& input) { as_batch("", input); };

}  // namespace detail

/// One row for a device function, in shared or global memory. `index` picks its parameters and its noise, as a row's
/// number in a batch does.
template <class T>
struct single_row {
  const T* scores = nullptr;
  int width = 0;
  int index = 0;
};

/// What `first_rows` returns.
template <class View>
using padded_rows = detail::padded_view<View>;

/// The first `*count` rows of `view`; the others are padding and are not read. The count is read when the operation
/// runs, so one captured graph serves every batch up to its size.
template <detail::matrix_view View, detail::array_like Count>
  requires detail::wide_integer<detail::element_of<Count>>
padded_rows<View> first_rows(const View& view, Count&& count) {
  return {view, on_device(count)};
}

/// The first rows of `view`, with their count written as `on_device(pointer)`.
template <detail::matrix_view View, detail::wide_integer Count>
padded_rows<View> first_rows(const View& view, const detail::param_source<Count>& count) {
  if (count.by_row) detail::refuse("first_rows: count is per_row; it must be one value");
  return {view, count};
}

}  // namespace llmkit
