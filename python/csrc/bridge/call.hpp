// One call of an operation: its Python arguments, and the place where it runs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bridge/torch.hpp"

namespace llmkit_torch {

class call;

/// A Python object, with the name that the caller knows it by.
struct argument {
  call* owner = nullptr;
  PyObject* object = Py_None;
  std::string_view stem;
  std::string_view part = {};  ///< The field of `stem` that it is, if any.

  [[nodiscard]] std::string name() const { return text_of(stem, part.empty() ? "" : ".", part); }
  [[nodiscard]] bool given() const { return object != Py_None; }

  [[nodiscard]] bool is(PyObject* type) const {
    return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(type)) != 0;
  }

  [[noreturn]] void refuse(std::string_view wanted) const {
    raise(PyExc_TypeError, name(), " must be ", wanted, ", not ", type_name_of(object));
  }

  /// The items of a tuple, which must have just these.
  template <class... Names>
  [[nodiscard]] std::array<argument, sizeof...(Names)> fields(Names... names) const {
    if (!PyTuple_Check(object) || PyTuple_Size(object) != sizeof...(Names)) {
      refuse(text_of("a tuple of ", sizeof...(Names)));
    }
    const std::string_view whole = part.empty() ? stem : part;
    Py_ssize_t next = 0;
    const auto field = [&](std::string_view own) {
      return argument{owner, PyTuple_GetItem(object, next++), whole.empty() ? own : whole, whole.empty() ? "" : own};
    };
    return {field(names)...};
  }

  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::string path() const;
  [[nodiscard]] float real(std::string_view wanted = "a number") const;

  /// Any 64 bits, signed or not.
  [[nodiscard]] std::uint64_t bits(std::string_view wanted = "an integer") const;

  /// One that does not fit saturates.
  [[nodiscard]] std::int64_t integer(std::string_view wanted = "an integer") const;

  [[nodiscard]] int within(int least = std::numeric_limits<int>::min(),
                           int most = std::numeric_limits<int>::max()) const;

 private:
  [[nodiscard]] reference index(std::string_view wanted) const;
};

/// Thrown before a direct call has done anything, if only PyTorch's dispatcher can handle one of its tensors.
struct needs_dispatcher : std::exception {};

class call {
 public:
  enum class route : std::uint8_t {
    direct,      ///< From Python.
    dispatched,  ///< Through `torch.ops.llmkit`.
    stored,      ///< Its pointers outlive it, so it may point at no copy.
  };

  call(PyObject* reads, PyObject* writes, route how) : reads_(reads), writes_(writes), how_(how) {}

  template <class... Names>
  [[nodiscard]] auto reads(Names... names) {
    return argument{this, reads_, {}}.fields(names...);
  }

  template <class... Names>
  [[nodiscard]] auto writes(Names... names) {
    return argument{this, writes_, {}}.fields(names...);
  }

  [[nodiscard]] route how() const { return how_; }

  /// That of the first tensor.
  [[nodiscard]] device where() const { return where_.value_or(device{}); }

  void require_device(const argument& tensor, device where);

  /// Keeps a copy of a tensor until the work is enqueued.
  PyObject* hold(reference copy) { return copies_.emplace_back(std::move(copy)).get(); }

  /// For a tensor of the caller's that is written. Autograd must hear of that, as from any in-place operator.
  void note_change(const argument& tensor) { changed_.push_back(shared(tensor.object)); }
  void report_changes() const;

  /// Calls `work` with a `cpu`, or with a `gpu` that has `scratch_bytes()`. `work` must not touch Python.
  template <class Bytes, class Work>
  void run([[maybe_unused]] Bytes scratch_bytes, Work work) const {
#if LLMKIT_TORCH_CUDA
    if (where().type == device::cuda) {
      const gpu_scope scope(where().index, scratch_bytes());
      const released_gil released;
      lk::gpu on{static_cast<cudaStream_t>(scope.stream()), scope.scratch()};
      lk::detail::executor<lk::gpu>::trust_addresses(on);  // `require_device` has seen every tensor
      return work(on);
    }
#endif
    const released_gil released;
    work(cpu_of_thread());
  }

  template <class Work>
  void run(Work work) const {
    run([] { return std::size_t{0}; }, work);
  }

 private:
  static lk::cpu& cpu_of_thread();

  PyObject* reads_;
  PyObject* writes_;
  route how_;
  std::optional<device> where_;
  argument first_tensor_;
  std::vector<reference> copies_;
  std::vector<reference> changed_;
};

}  // namespace llmkit_torch
