// Views of the caller's one-dimensional arrays, made from pointers, spans or containers.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/config.hpp>
#include <llmkit/core/region.hpp>
#include <type_traits>
#include <utility>

namespace llmkit::detail {

/// The size of a bare pointer: it passes every bounds check.
inline constexpr std::int64_t trusted_size = INT64_MAX;

/// A raw pointer, or a wrapper of one such as `thrust::device_ptr`.
template <class Pointer>
constexpr auto* raw_pointer(const Pointer& pointer) {
  if constexpr (std::is_pointer_v<Pointer>) {
    return pointer;
  } else {
    return pointer.get();
  }
}

template <class P>
concept pointer_like = std::is_pointer_v<P> || requires(const P& p) { requires std::is_pointer_v<decltype(p.get())>; };

template <class A>
concept sized_array = requires(A& a) {
  requires pointer_like<decltype(a.data())>;
  { a.size() } -> std::integral;
};

/// A rank-1 mdspan without gaps.
template <class A>
concept vector_view = A::rank() == 1 && A::is_always_exhaustive() && std::is_pointer_v<typename A::data_handle_type>;

template <class View>
concept matrix_view = requires(const View& view) {
  requires View::rank() == 2;
  requires std::is_pointer_v<typename View::data_handle_type>;
  view.stride(0);
};

/// A container passes its constness on to its elements, or else holds them in itself.
template <class A>
concept span_like = !requires { sizeof(std::tuple_size<A>); } && requires(A& a, const A& constant) {
  { constant.data() } -> std::same_as<decltype(a.data())>;
};

/// Whether a view's elements outlive it.
template <class A>
concept borrows = std::is_trivially_destructible_v<A> && (pointer_like<A> || vector_view<A> || span_like<A>);

/// What an array argument may be. A temporary that owns its memory is left out, because the view would dangle.
template <class A>
concept array_like =
    (std::is_lvalue_reference_v<A> || borrows<std::remove_cv_t<A>>) &&
    (sized_array<std::remove_reference_t<A>> || vector_view<std::remove_cvref_t<A>> || pointer_like<std::decay_t<A>>);

template <class T>
struct array_ref {
  using element_type = T;

  T* data = nullptr;
  std::int64_t size = 0;
};

template <array_like A>
constexpr auto as_array(A&& array) {
  using plain = std::remove_reference_t<A>;
  const auto sized = []<class T>(T* data, auto size) { return array_ref<T>{data, static_cast<std::int64_t>(size)}; };
  if constexpr (std::is_bounded_array_v<plain>) {
    static_assert(std::rank_v<plain> == 1, "an array has one dimension; pass `&array[0][0]` for more");
    return sized(&array[0], std::extent_v<plain>);
  } else if constexpr (vector_view<std::remove_cv_t<plain>>) {
    return sized(array.data_handle(), array.size());
  } else if constexpr (sized_array<plain>) {
    return sized(raw_pointer(array.data()), array.size());
  } else {
    return sized(raw_pointer<std::decay_t<A>>(array), trusted_size);
  }
}

template <class A>
using element_of = typename decltype(as_array(std::declval<A>()))::element_type;

template <class T>
concept wide_integer = std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8);

template <class View>
concept id_matrix = matrix_view<View> && wide_integer<typename View::value_type>;

/// An array that is read. It records its element type at run time, so that one kernel serves every width.
class input_array {
 public:
  input_array() = default;

  template <class T>
  LLMKIT_HOST_DEVICE constexpr explicit input_array(array_ref<T> array) : input_array(array.data, array.size) {
    static_assert(wide_integer<T> || std::same_as<std::remove_const_t<T>, float>,
                  "a parameter in memory is a float, or a 32-bit or 64-bit integer");
  }

  /// For an array of 16-bit elements too, which `read` cannot serve.
  template <class T>
  LLMKIT_HOST_DEVICE constexpr input_array(const T* data, std::int64_t size)
      : data_(data),
        size_(size < INT32_MAX ? static_cast<std::int32_t>(size) : INT32_MAX),
        element_bytes_(sizeof(T)),
        is_signed_(std::is_signed_v<T> ? 1 : 0) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool given() const { return element_bytes_ != 0; }
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr const void* data() const { return data_; }
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size() const { return size_; }
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int element_bytes() const { return element_bytes_; }
  [[nodiscard]] constexpr bool is_signed() const { return is_signed_ != 0; }
  [[nodiscard]] region memory() const { return {data_, element_bytes_, size_}; }

  /// `count` elements from `offset` on. The caller sees to it that they exist.
  [[nodiscard]] LLMKIT_HOST_DEVICE input_array slice(std::int64_t offset, int count) const {
    input_array part = *this;
    part.data_ = static_cast<const std::byte*>(data_) + offset * element_bytes_;
    part.size_ = count;
    return part;
  }

  /// Without `condition` it is empty, and not `given`. It keeps its address, so the compiler still knows the kind of
  /// memory.
  [[nodiscard]] LLMKIT_HOST_DEVICE input_array given_if(bool condition) const {
    input_array same = *this;
    same.size_ = condition ? size_ : 0;
    same.element_bytes_ = condition ? element_bytes_ : std::uint16_t{0};
    return same;
  }

  bool operator==(const input_array&) const = default;

  /// Element `i` as a `float`, as its 32 bits, as 64 bits, or as an `int` that saturates.
  template <class T>
  [[nodiscard]] LLMKIT_HOST_DEVICE T read(int i) const {
    if constexpr (std::same_as<T, float> || std::same_as<T, std::uint32_t>) {
      return load<T>(i);
    } else {
      // By halves, which needs no branch.
      const auto* low_half = static_cast<const aliased_word*>(data_) + std::int64_t{i} * (element_bytes_ / 4);
      const std::uint32_t low = *low_half;
      std::uint32_t high = static_cast<std::uint32_t>(static_cast<std::int32_t>(low) >> 31) & sign_mask();
      if (element_bytes_ == 8) high = low_half[1];
      if constexpr (std::same_as<T, std::uint64_t>) {
        return std::uint64_t{high} << 32 | low;
      } else {
        const auto sign = static_cast<std::uint32_t>(static_cast<std::int32_t>(high) >> 31) & sign_mask();
        const bool fits = (high == sign) & ((low ^ sign) <= INT32_MAX);
        return static_cast<int>(fits ? low : INT32_MAX ^ sign);
      }
    }
  }

  /// The integers at `index_at(0)`, `index_at(1)` and so on. One that is negative or needs more than 32 bits gives 2^31
  /// or more. No load waits for another.
  template <int Count, class IndexAt>
  LLMKIT_DETAIL_INLINE void read_words(std::uint32_t (&words)[Count], IndexAt index_at) const {
    const auto* halves = static_cast<const aliased_word*>(data_);
    if (element_bytes_ == 4) {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Count; ++j) words[j] = halves[index_at(j)];
    } else {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < Count; ++j) {
        const aliased_word* own = halves + 2 * std::int64_t{index_at(j)};
        words[j] = own[0] | (own[1] != 0 ? ~0u : 0u);
      }
    }
  }

  template <std::integral T>
  [[nodiscard]] LLMKIT_HOST_DEVICE static constexpr int saturate(T value) {
    if (value > 0 && static_cast<std::uint64_t>(value) > INT32_MAX) return INT32_MAX;
    if constexpr (std::is_signed_v<T>) {
      if (static_cast<std::int64_t>(value) < INT32_MIN) return INT32_MIN;
    }
    return static_cast<int>(value);
  }

 private:
  static_assert(std::endian::native == std::endian::little);

  using aliased_word [[gnu::may_alias]] = std::uint32_t;

  [[nodiscard]] LLMKIT_HOST_DEVICE std::uint32_t sign_mask() const { return 0u - is_signed_; }

  template <class T>
  [[nodiscard]] LLMKIT_HOST_DEVICE T load(int i) const {
    using aliased [[gnu::may_alias]] = T;
    return static_cast<const aliased*>(data_)[i];
  }

  const void* data_ = nullptr;
  std::int32_t size_ = 0;
  std::uint16_t element_bytes_ = 0;
  std::uint16_t is_signed_ = 0;  ///< As wide as leaves no padding, which nvcc would copy byte by byte.
};

/// Which of `count` entries serves a row, or -1 if none does.
LLMKIT_HOST_DEVICE inline int entry_for(int row, bool by_row, const input_array& slots, int count) {
  auto at = static_cast<std::uint64_t>(slots.given() ? -1 : row & -static_cast<int>(by_row));
  if (row < slots.size()) at = slots.read<std::uint64_t>(row);
  return at < static_cast<std::uint64_t>(count) ? static_cast<int>(at) : -1;
}

/// Each row's slot among `count`, or -1.
struct slot_map {
  input_array slots;
  int count = 0;

  [[nodiscard]] LLMKIT_HOST_DEVICE int operator[](int row) const { return entry_for(row, true, slots, count); }
};

/// An array that is written. Left out, it is not `given`.
template <class T>
class output_array {
 public:
  output_array() = default;

  template <array_like A>
    requires std::same_as<element_of<A>, T>
  constexpr output_array(A&& array) : array_(as_array(static_cast<A&&>(array))), given_(true) {}

  constexpr output_array(std::nullptr_t) : given_(true) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool given() const { return given_; }
  [[nodiscard]] LLMKIT_HOST_DEVICE static constexpr int element_bytes() { return sizeof(T); }
  [[nodiscard]] region memory() const { return {array_.data, sizeof(T), array_.size}; }

  LLMKIT_HOST_DEVICE void write(std::int64_t i, T value) const {
    if (given_) array_.data[i] = value;
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE T read(std::int64_t i) const { return array_.data[i]; }

 private:
  array_ref<T> array_;
  bool given_ = false;
};

/// An array of 32-bit or 64-bit ids that is written.
class id_output {
 public:
  id_output() = default;

  template <array_like A>
    requires wide_integer<element_of<A>> && (!std::is_const_v<element_of<A>>)
  constexpr id_output(A&& array)
      : data_(as_array(array).data), size_(as_array(array).size), element_bytes_(sizeof(element_of<A>)), given_(true) {}

  constexpr id_output(std::nullptr_t) : given_(true) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr bool given() const { return given_; }
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int element_bytes() const { return element_bytes_; }
  [[nodiscard]] region memory() const { return {data_, element_bytes_, size_}; }

  /// An array of 32-bit ids takes the low half.
  LLMKIT_HOST_DEVICE void write(std::int64_t i, std::int64_t id) const {
    if (element_bytes_ == 8) {
      static_cast<aliased_int64*>(data_)[i] = id;
    } else {
      static_cast<std::int32_t*>(data_)[i] = static_cast<std::int32_t>(id);
    }
  }

  /// Null unless it has 32-bit ids.
  [[nodiscard]] std::int32_t* words() const {
    return element_bytes_ == 4 ? static_cast<std::int32_t*>(data_) : nullptr;
  }

  /// Reads back an `int`.
  [[nodiscard]] LLMKIT_HOST_DEVICE int read(std::int64_t i) const {
    return element_bytes_ == 8 ? static_cast<int>(static_cast<aliased_int64*>(data_)[i])
                               : static_cast<std::int32_t*>(data_)[i];
  }

 private:
  using aliased_int64 [[gnu::may_alias]] = std::int64_t;

  void* data_ = nullptr;
  std::int64_t size_ = 0;
  int element_bytes_ = 4;
  bool given_ = false;
};

}  // namespace llmkit::detail
