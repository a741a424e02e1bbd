#include "bridge/tensor.hpp"

#include <algorithm>
#include <functional>
#include <llmkit/core/limits.hpp>
#include <numeric>
#include <optional>
#include <string>

namespace llmkit_torch {
namespace {

/// The stride of the first `count` dimensions taken as one, if they can be. That of a dimension of size 1 is arbitrary.
std::optional<std::int64_t> common_stride(const tensor_layout& layout, int count, std::int64_t otherwise) {
  std::optional<std::int64_t> stride;
  std::int64_t inner = 1;
  for (int i = count - 1; i >= 0; --i) {
    if (layout.shape[i] == 1) continue;
    if (!stride) stride = layout.strides[i];
    if (layout.strides[i] != *stride * inner) return std::nullopt;
    inner *= layout.shape[i];
  }
  return stride.value_or(otherwise);
}

bool is_plain_tensor(PyObject* object) {
  const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  return type == python().tensor || type == python().parameter;
}

bool wants_gradient(PyObject* object) {
  return owned(PyObject_GetAttr(object, python().requires_grad)).get() == Py_True &&
         invoke(python().is_grad_enabled).get() == Py_True;
}

}  // namespace

tensor::tensor(const argument& source, use how) : source_(source), how_(how) {
  const bool is_direct = source.owner->how() == call::route::direct;
  if (!is_plain_tensor(source.object)) {
    if (!source.is(python().tensor)) source.refuse("a tensor");
    if (is_direct) throw needs_dispatcher();
  }
  read_layout();
  if (is_direct && how != use::filled && type().is_real() && wants_gradient(source.object)) throw needs_dispatcher();
  source.owner->require_device(source, layout_.where);
  if (how == use::updated) source.owner->note_change(source);
}

void tensor::read_layout() {
  if (python().read_layout(source_.object, &layout_) == 0) return;
  PyErr_Clear();
  if (source_.owner->how() == call::route::direct) throw needs_dispatcher();
  raise(PyExc_TypeError, source_.name(), " must be a dense tensor that has memory");
}

std::int64_t tensor::product(int count) const {
  return std::accumulate(layout_.shape, layout_.shape + std::max(count, 0), std::int64_t{1}, std::multiplies());
}

void tensor::refuse_shape(std::string_view wanted) const {
  std::string shape;
  for (int i = 0; i < dimensions(); ++i) shape += text_of(i > 0 ? ", " : "", layout_.shape[i]);
  raise(PyExc_ValueError, source_.name(), " has shape [", shape, "]; it must have ", wanted);
}

void tensor::refuse_type(std::string_view wanted) const {
  const reference name = owned(PyObject_Str(attribute(source_.object, "dtype").get()));
  raise(PyExc_TypeError, source_.name(), " has dtype ", utf8_of(name.get()).substr(std::string_view("torch.").size()),
        "; it must have ", wanted);
}

void tensor::require_copyable(std::string_view what) const {
  if (how_ != use::read) raise(PyExc_ValueError, source_.name(), " must ", what, ", because it is updated in place");
  if (source_.owner->how() == call::route::stored) {
    raise(PyExc_ValueError, source_.name(), " must ", what, ", because later calls read it where it lies");
  }
}

void tensor::convert(const char* method, std::string_view what) {
  convert(attribute(python().tensor, method).get(), what);
}

void tensor::convert(PyObject* function, std::string_view what) {
  require_copyable(what);
  source_.object = source_.owner->hold(invoke(function, source_.object));
  read_layout();
}

void tensor::make_contiguous() {
  if (size() > 0 && common_stride(layout_, dimensions(), 1) != 1) convert("contiguous", "be contiguous");
}

std::int64_t tensor::make_rows_plain() {
  if (size() == 0) return width();
  const std::int64_t stride = common_stride(layout_, dimensions() - 1, width()).value_or(0);
  if (stride >= width() && (width() == 1 || layout_.strides[dimensions() - 1] == 1)) return stride;
  convert("contiguous", "have contiguous rows");
  return width();
}

tensor matrix_of(const argument& source, use how) {
  const tensor scores(source, how);
  scores.require_shape(scores.dimensions() >= 2 && scores.width() >= 1 && scores.width() <= lk::max_width,
                       "[rows, width] or [batch, length, width], with a width of 1 to ", lk::max_width);
  return scores;
}

result::operator lk::detail::id_output() const {
  lk::detail::id_output out;
  if (!source_.given()) return out;
  tensor filled(source_, use::filled);
  filled.with_integer_type([&]<class T>(std::type_identity<T>) { out = filled.vector<T>(); });
  return out;
}

result::operator lk::detail::output_table<lk::detail::id_output>() const {
  lk::detail::output_table<lk::detail::id_output> out;
  if (!source_.given()) return out;
  tensor filled(source_, use::filled);
  filled.with_integer_type([&]<class T>(std::type_identity<T>) { out = filled.table<T>(); });
  return out;
}

result::operator lk::detail::output_table<lk::detail::output_array<float>>() const {
  if (!source_.given()) return {};
  return of<float>().table<float>();
}

}  // namespace llmkit_torch
