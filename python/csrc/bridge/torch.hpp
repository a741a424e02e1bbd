// What the module needs of PyTorch. It includes none of its headers and links none of its libraries: tensors are read
// through DLPack's exchange API, and streams and scratch come from PyTorch's stable C functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "bridge/python.hpp"

namespace llmkit_torch {

/// DLPack's `DLDevice`.
struct device {
  static constexpr std::int32_t cpu = 1;
  static constexpr std::int32_t cuda = 2;

  std::int32_t type = cpu;
  std::int32_t index = 0;

  [[nodiscard]] std::string name() const { return type == cuda ? text_of("cuda:", index) : "cpu"; }
  bool operator==(const device&) const = default;
};

/// DLPack's `DLDataType`.
struct dtype {
  enum kind : std::uint8_t { signed_integer = 0, unsigned_integer = 1, real = 2, bfloat = 4, boolean = 6 };

  std::uint8_t code = 0;
  std::uint8_t bits = 0;
  std::uint16_t lanes = 1;

  [[nodiscard]] bool is_integer() const { return code == signed_integer || code == unsigned_integer; }
  [[nodiscard]] bool is_real() const { return code == real || code == bfloat; }
  bool operator==(const dtype&) const = default;
};

/// DLPack's `DLTensor`. Its arrays are the tensor's own.
struct tensor_layout {
  void* data = nullptr;
  device where;
  std::int32_t dimensions = 0;
  dtype type;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;
  std::uint64_t byte_offset = 0;
};

/// Objects of PyTorch and of the package, which `_calls.py` hands over once. They live as long as the process.
struct python_side {
  PyObject* tensor = nullptr;
  PyObject* parameter = nullptr;
  PyObject* out_of_memory = nullptr;
  PyObject* is_grad_enabled = nullptr;
  PyObject* count_dispatch_modes = nullptr;
  PyObject* is_tracing = nullptr;
  PyObject* increment_version = nullptr;
  PyObject* pack_mask = nullptr;

  PyObject* slotted = nullptr;
  PyObject* history = nullptr;
  PyObject* token_counts = nullptr;
  PyObject* mirostat_state = nullptr;
  PyObject* adaptive_p_state = nullptr;
  PyObject* per_node = nullptr;
  PyObject* ragged = nullptr;
  PyObject* decode_state = nullptr;
  PyObject* head_logits = nullptr;
  PyObject* sharded_logits = nullptr;

  PyObject* requires_grad = nullptr;  ///< The attribute's name.
  int (*read_layout)(void* tensor, tensor_layout* layout) = nullptr;
};

const python_side& python();

/// `objects` has an attribute for each of the objects in `python_side`.
void connect(PyObject* objects);

/// A vector of uint8 that does not own its memory.
reference tensor_viewing(std::span<const std::byte> bytes, device where);

/// Makes a GPU current, and holds PyTorch's current stream on it and scratch from PyTorch's allocator.
///
/// The scratch may be freed while a kernel runs, since the allocator gives it only to later work on the same stream. In
/// a capture it comes from the graph's own pool.
class gpu_scope {
 public:
  gpu_scope(std::int32_t index, std::size_t scratch_bytes);

  [[nodiscard]] void* stream() const { return stream_; }
  [[nodiscard]] std::span<std::uint8_t> scratch() const { return {static_cast<std::uint8_t*>(memory_.get()), bytes_}; }

 private:
  using handle = std::unique_ptr<void, std::int32_t (*)(void*)>;

  handle guard_{nullptr, nullptr};
  handle memory_{nullptr, nullptr};
  void* stream_ = nullptr;
  std::size_t bytes_;
};

}  // namespace llmkit_torch
