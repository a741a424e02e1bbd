// A tensor of a checkpoint: its description, and its data in host memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/core/errors.hpp>
#include <llmkit/io/data_type.hpp>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/to_floats.hpp>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace llmkit {

static_assert(std::endian::native == std::endian::little, "tensors are used as safetensors stores them");

struct tensor_info {
  std::string name = {};
  data_type type = data_type::float32;
  std::vector<std::int64_t> shape = {};  ///< The last index varies fastest. It is empty for a single number.
  std::int64_t offset = 0;               ///< Of its first byte in its file.

  /// The number of elements.
  [[nodiscard]] std::int64_t size() const {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  }

  [[nodiscard]] std::int64_t size_bytes() const { return size() * size_in_bits(type) / 8; }
};

/// Read-only data, aligned for its type. Copies share it, and it lasts as long as any of them. A temporary gives out no
/// spans, because they would dangle.
class mapped_tensor {
 public:
  [[nodiscard]] const tensor_info& info() const { return info_; }

  [[nodiscard]] std::span<const std::byte> bytes() const& {
    return {data_.get(), static_cast<std::size_t>(info_.size_bytes())};
  }
  void bytes() const&& = delete;

  /// The elements, without a copy. Throws `usage_error` unless they are of type `T`.
  template <class T>
  [[nodiscard]] std::span<const T> values() const& {
    if (info_.type != data_type_of<T>) refuse_type("not ", name_of(data_type_of<T>), "; to_floats() converts");
    return {reinterpret_cast<const T*>(data_.get()), static_cast<std::size_t>(info_.size())};
  }
  template <class T>
  void values() const&& = delete;

  /// A copy, with each element as its nearest float. Throws `usage_error` for `complex64` and the 6-bit floats, and
  /// for a quantised tensor, whose elements are not the weights until they are scaled.
  [[nodiscard]] std::vector<float> to_floats() const {
    if (!scale_.empty()) {
      refuse_type("quantised with the scale ", detail::excerpt_of(scale_),
                  "; take to_unscaled_floats(), and apply that");
    }
    return to_unscaled_floats();
  }

  /// The elements as floats. Those of a quantised tensor come as they are stored, without its scale.
  [[nodiscard]] std::vector<float> to_unscaled_floats() const {
    if (!detail::converts_to_floats(info_.type)) refuse_type("which does not convert to float; use bytes()");
    return detail::to_floats(info_.type, bytes());
  }

 private:
  friend class checkpoint;

  mapped_tensor(tensor_info info, std::shared_ptr<const std::byte> data, std::string scale)
      : info_(std::move(info)), data_(std::move(data)), scale_(std::move(scale)) {}

  template <class... Pieces>
  [[noreturn]] void refuse_type(const Pieces&... pieces) const {
    detail::refuse("the tensor ", detail::excerpt_of(info_.name), " holds ", name_of(info_.type), ", ", pieces...);
  }

  tensor_info info_;
  std::shared_ptr<const std::byte> data_;
  std::string scale_;  ///< The name of its quantisation scale, if it has one.
};

}  // namespace llmkit
