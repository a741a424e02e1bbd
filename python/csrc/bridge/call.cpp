#include "bridge/call.hpp"

namespace llmkit_torch {

bool argument::flag() const {
  const int truth = PyObject_IsTrue(object);
  if (truth < 0) throw python_error();
  return truth != 0;
}

std::string_view argument::text() const {
  if (!PyUnicode_Check(object)) refuse("a str");
  return utf8_of(object);
}

std::string argument::path() const {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(object, static_cast<void*>(&bytes)) == 0) throw python_error();
  return PyBytes_AsString(reference(bytes).get());
}

float argument::real(std::string_view wanted) const {
  if (PyBool_Check(object) || is(python().tensor)) refuse(wanted);
  const double value = PyFloat_AsDouble(object);
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse(wanted);
  }
  return static_cast<float>(value);
}

reference argument::index(std::string_view wanted) const {
  if (PyBool_Check(object) || is(python().tensor) || PyIndex_Check(object) == 0) refuse(wanted);
  return owned(PyNumber_Index(object));
}

std::uint64_t argument::bits(std::string_view wanted) const {
  const reference whole = index(wanted);
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(whole.get(), &overflow);
  if (overflow == 0) return static_cast<std::uint64_t>(value);
  const unsigned long long large = PyLong_AsUnsignedLongLong(whole.get());
  if (PyErr_Occurred() != nullptr) raise(PyExc_ValueError, name(), " does not fit 64 bits");
  return large;
}

std::int64_t argument::integer(std::string_view wanted) const {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(index(wanted).get(), &overflow);
  return overflow == 0 ? value : overflow * INT64_MAX;
}

int argument::within(int least, int most) const {
  const std::int64_t value = integer();
  if (value < least || value > most)
    raise(PyExc_ValueError, name(), " is ", value, "; it must be ", least, " to ", most);
  return static_cast<int>(value);
}

void call::require_device(const argument& tensor, device where) {
  if (where.type == device::cpu) where.index = 0;
  if (where.type != device::cpu && (where.type != device::cuda || LLMKIT_TORCH_CUDA == 0)) {
    raise(PyExc_ValueError, tensor.name(), " is on ",
          utf8_of(owned(PyObject_Str(attribute(tensor.object, "device").get())).get()),
          ", but llmkit_torch was built for ", LLMKIT_TORCH_CUDA != 0 ? "the CPU and CUDA" : "the CPU alone");
  }
  if (!where_) {
    where_ = where;
    first_tensor_ = tensor;
  } else if (where != *where_) {
    raise(PyExc_ValueError, tensor.name(), " is on ", where.name(), ", but ", first_tensor_.name(), " is on ",
          where_->name());
  }
}

void call::report_changes() const {
  if (!changed_.empty()) invoke(python().increment_version, to_python(changed_).get());
}

lk::cpu& call::cpu_of_thread() {
  thread_local lk::cpu on;
  return on;
}

}  // namespace llmkit_torch
