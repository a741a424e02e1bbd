// Python's objects and errors, through its limited API.
#pragma once

#include <Python.h>

#include <concepts>
#include <cstdint>
#include <exception>
#include <llmkit/core/errors.hpp>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace llmkit_torch {

namespace lk = llmkit;
using lk::detail::text_of;

/// Python's own error is set, and passes up as it is.
struct python_error : std::exception {};

template <class... Pieces>
[[noreturn]] void raise(PyObject* type, const Pieces&... pieces) {
  PyErr_SetString(type, text_of("llmkit: ", pieces...).c_str());
  throw python_error();
}

struct release_reference {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};

using reference = std::unique_ptr<PyObject, release_reference>;

/// Takes what a call of Python's API has returned.
inline reference owned(PyObject* result) {
  if (result == nullptr) throw python_error();
  return reference(result);
}

inline reference shared(PyObject* object) { return reference(Py_NewRef(object)); }
inline reference attribute(PyObject* object, const char* name) { return owned(PyObject_GetAttrString(object, name)); }

template <class... Objects>
reference invoke(PyObject* function, Objects... arguments) {
  return owned(PyObject_CallFunctionObjArgs(function, arguments..., nullptr));
}

/// Lets other Python threads run while it lives. This one must not touch Python meanwhile.
class released_gil {
 public:
  released_gil() = default;
  released_gil(const released_gil&) = delete;
  released_gil& operator=(const released_gil&) = delete;
  ~released_gil() { PyEval_RestoreThread(state_); }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Undoes a `released_gil` while it lives.
class held_gil {
 public:
  held_gil() = default;
  held_gil(const held_gil&) = delete;
  held_gil& operator=(const held_gil&) = delete;
  ~held_gil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_Ensure();
};

/// It lasts as long as the `str`.
inline std::string_view utf8_of(PyObject* text) {
  Py_ssize_t size = 0;
  const char* first = PyUnicode_AsUTF8AndSize(text, &size);
  if (first == nullptr) throw python_error();
  return {first, static_cast<std::size_t>(size)};
}

inline std::string type_name_of(PyObject* object) {
  return std::string(utf8_of(attribute(reinterpret_cast<PyObject*>(Py_TYPE(object)), "__name__").get()));
}

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class... Items>
reference tuple_of(const Items&... items);

/// Numbers, text, and optionals, pairs and ranges of them. Bytes that are not UTF-8 become U+FFFD.
template <class T>
reference to_python(const T& value) {
  if constexpr (std::same_as<T, reference>) {
    return shared(value.get());
  } else if constexpr (std::same_as<T, bool>) {
    return shared(value ? Py_True : Py_False);
  } else if constexpr (std::integral<T>) {
    return owned(PyLong_FromLongLong(static_cast<long long>(value)));
  } else if constexpr (std::same_as<T, double>) {
    return owned(PyFloat_FromDouble(value));
  } else if constexpr (std::same_as<T, float>) {
    return owned(PyFloat_FromString(to_python(text_of(value)).get()));  // so that 0.7f is 0.7
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    const std::string_view text = value;
    return owned(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
  } else if constexpr (is_optional<T>) {
    return value ? to_python(*value) : shared(Py_None);
  } else if constexpr (std::ranges::range<T>) {
    reference list = owned(PyList_New(0));
    for (const auto& item : value) {
      if (PyList_Append(list.get(), to_python(item).get()) != 0) throw python_error();
    }
    return list;
  } else {
    const auto& [first, second] = value;
    return tuple_of(first, second);
  }
}

template <class... Items>
reference tuple_of(const Items&... items) {
  return owned(PyTuple_Pack(sizeof...(Items), to_python(items).get()...));
}

/// The object that `capsule_with` has made. A capsule of any other type raises an error.
template <class T>
T& content_of(PyObject* capsule) {
  void* const content = PyCapsule_GetPointer(capsule, typeid(T).name());
  if (content == nullptr) throw python_error();
  return *static_cast<T*>(content);
}

template <class T>
reference capsule_with(T content) {
  auto kept = std::make_unique<T>(std::move(content));
  reference capsule = owned(PyCapsule_New(kept.get(), typeid(T).name(), [](PyObject* dying) {
    delete static_cast<T*>(PyCapsule_GetPointer(dying, typeid(T).name()));
  }));
  std::ignore = kept.release();
  return capsule;
}

template <class T>
void set_item(const reference& dict, const char* key, const T& value) {
  if (PyDict_SetItemString(dict.get(), key, to_python(value).get()) != 0) throw python_error();
}

}  // namespace llmkit_torch
