// A tensor argument: its checks, and llmkit's views of it.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <concepts>
#include <cstdint>
#include <llmkit/core/output_table.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/status.hpp>
#include <span>
#include <string_view>
#include <type_traits>

#include "bridge/call.hpp"

namespace llmkit_torch {

template <class T>
constexpr dtype dtype_of() {
  constexpr std::uint8_t bits = 8 * sizeof(T);
  if constexpr (std::same_as<T, bool>) {
    return {dtype::boolean, bits};
  } else if constexpr (std::integral<T>) {
    return {std::is_signed_v<T> ? dtype::signed_integer : dtype::unsigned_integer, bits};
  } else {
    return {std::same_as<T, __nv_bfloat16> ? dtype::bfloat : dtype::real, bits};
  }
}

/// What a call does with a tensor. Only one that is `read` may be copied, to change its layout or its dtype.
enum class use : std::uint8_t {
  read,
  filled,   ///< A new result.
  updated,  ///< One of the caller's.
};

class tensor {
 public:
  explicit tensor(const argument& source, use how = use::read);

  [[nodiscard]] int dimensions() const { return layout_.dimensions; }
  [[nodiscard]] dtype type() const { return layout_.type; }
  [[nodiscard]] std::int64_t size() const { return product(dimensions()); }

  /// As a table, it has a row for each entry of all dimensions but the last.
  [[nodiscard]] std::int64_t rows() const { return product(dimensions() - 1); }
  [[nodiscard]] std::int64_t width() const { return dimensions() > 0 ? layout_.shape[dimensions() - 1] : 1; }

  template <class T>
  [[nodiscard]] bool holds() const {
    return type() == dtype_of<T>();
  }

  template <class... Pieces>
  void require_shape(bool condition, const Pieces&... wanted) const {
    if (!condition) refuse_shape(text_of(wanted...));
  }

  void require_type(bool condition, std::string_view wanted) const {
    if (!condition) refuse_type(wanted);
  }

  /// Goes on with the result of a method such as `float`, in order to have `what`.
  void convert(const char* method, std::string_view what);
  void convert(PyObject* function, std::string_view what);

  // The views do not check the dtype.

  template <class T>
  [[nodiscard]] std::span<T> vector() {
    make_contiguous();
    return {static_cast<T*>(data()), static_cast<std::size_t>(size()) * (type().bits / 8) / sizeof(T)};
  }

  template <class T>
  [[nodiscard]] lk::row_span<T> table() {
    const std::int64_t stride = make_rows_plain();
    return lk::rows(static_cast<T*>(data()), rows(), width(), stride);
  }

  /// Calls `work` with the `std::type_identity` of its element, which must be one of `Types`.
  template <class... Types, class Work>
  void with_type(std::string_view wanted, Work work) const {
    require_type(((holds<Types>() && (work(std::type_identity<Types>{}), true)) || ...), wanted);
  }

  template <class Work>
  void with_integer_type(Work work) const {
    with_type<std::int32_t, std::int64_t>("int32 or int64", work);
  }

  template <class Work>
  void with_score_type(Work work) const {
    with_type<float, __half, __nv_bfloat16>("float32, float16 or bfloat16", work);
  }

  /// Calls `work` with its table of scores.
  template <class Work>
  void with_scores(Work work) {
    with_score_type([&]<class T>(std::type_identity<T>) { work(table<const T>()); });
  }

 private:
  [[nodiscard]] void* data() const { return static_cast<std::byte*>(layout_.data) + layout_.byte_offset; }
  [[nodiscard]] std::int64_t product(int count) const;
  [[noreturn]] void refuse_shape(std::string_view wanted) const;
  [[noreturn]] void refuse_type(std::string_view wanted) const;

  void require_copyable(std::string_view what) const;
  void read_layout();
  void make_contiguous();

  /// Returns the rows' stride.
  std::int64_t make_rows_plain();

  argument source_;
  use how_;
  tensor_layout layout_;
};

/// A tensor with rows of scores.
tensor matrix_of(const argument& source, use how = use::read);

/// Converts to one of llmkit's outputs, which is left out if the result is None.
class result {
 public:
  explicit result(const argument& source) : source_(source) {}

  template <class T>
  operator lk::detail::output_array<T>() const {
    if (!source_.given()) return {};
    return of<std::conditional_t<std::same_as<T, lk::row_status>, std::int32_t, T>>().template vector<T>();
  }

  operator lk::detail::id_output() const;
  operator lk::detail::output_table<lk::detail::id_output>() const;
  operator lk::detail::output_table<lk::detail::output_array<float>>() const;

 private:
  template <class T>
  [[nodiscard]] tensor of() const {
    const tensor filled(source_, use::filled);
    filled.require_type(filled.holds<T>(), "that of this result");
    return filled;
  }

  argument source_;
};

}  // namespace llmkit_torch
