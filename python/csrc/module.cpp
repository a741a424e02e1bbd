// The extension module `llmkit_torch._native`.
#include <exception>
#include <llmkit/io/file_error.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <llmkit/version.hpp>
#include <new>
#include <string>
#include <vector>

#include "functions.hpp"

namespace llmkit_torch {
namespace {

/// Turns an exception into Python's.
template <class Work>
PyObject* guarded(Work work) noexcept {
  try {
    return work().release();
  } catch (const python_error&) {  // NOLINT(bugprone-empty-catch): it is set already
  } catch (const lk::usage_error& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const lk::file_error& error) {
    PyErr_SetString(PyExc_OSError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

/// Whether something records PyTorch's operators, and would miss a direct call.
bool is_observed() {
  return PyLong_AsLong(invoke(python().count_dispatch_modes).get()) != 0 ||
         invoke(python().is_tracing).get() == Py_True;
}

/// Takes `(reads, writes, is_direct)`. It returns False, and has done nothing, if the call must be dispatched.
template <void (*Operator)(call&)>
PyObject* run_operator(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] {
    if (count != 3) raise(PyExc_TypeError, "an operator takes reads, writes and is_direct");
    const bool is_direct = arguments[2] == Py_True;
    if (is_direct && is_observed()) return to_python(false);
    call own(arguments[0], arguments[1], is_direct ? call::route::direct : call::route::dispatched);
    try {
      Operator(own);
    } catch (const needs_dispatcher&) {
      return to_python(false);
    }
    own.report_changes();
    return to_python(true);
  });
}

template <reference (*Function)(call&), call::route How>
PyObject* run_function(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    call own(arguments, nullptr, How);
    return Function(own);
  });
}

reference connect_to(call& own) {
  connect(own.reads("objects")[0].object);
  return shared(Py_None);
}

template <void (*Operator)(call&)>
PyMethodDef as_operator(const char* name) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&run_operator<Operator>)), METH_FASTCALL,
          nullptr};
}

template <reference (*Function)(call&), call::route How = call::route::dispatched>
PyMethodDef as_function(const char* name) {
  return {name, &run_function<Function, How>, METH_VARARGS, nullptr};
}

#define LLMKIT_OPERATOR(name) as_operator<name>(#name)
#define LLMKIT_FUNCTION(name) as_function<name>(#name)

reference make_module() {
  static PyMethodDef operators[] = {LLMKIT_OPERATOR(sample),
                                    LLMKIT_OPERATOR(apply),
                                    LLMKIT_OPERATOR(score_tokens),
                                    LLMKIT_OPERATOR(quantise_head),
                                    LLMKIT_OPERATOR(route),
                                    LLMKIT_OPERATOR(group_by_expert),
                                    LLMKIT_OPERATOR(gather_rows),
                                    LLMKIT_OPERATOR(combine_rows),
                                    LLMKIT_OPERATOR(update_bias),
                                    LLMKIT_OPERATOR(select),
                                    LLMKIT_OPERATOR(convert_indices),
                                    LLMKIT_OPERATOR(random_subsets),
                                    LLMKIT_OPERATOR(advance),
                                    LLMKIT_OPERATOR(fill_counts),
                                    LLMKIT_OPERATOR(pad_mask),
                                    LLMKIT_OPERATOR(add_to_perplexity),
                                    LLMKIT_OPERATOR(verify_by_matching),
                                    LLMKIT_OPERATOR(verify_by_rejection),
                                    {}};
  static PyMethodDef functions[] = {as_function<connect_to>("connect"),
                                    as_function<store_chain, call::route::stored>("store_chain"),
                                    LLMKIT_FUNCTION(check_text),
                                    LLMKIT_FUNCTION(head_bytes),
                                    LLMKIT_FUNCTION(make_shard),
                                    LLMKIT_FUNCTION(mean_loss),
                                    LLMKIT_FUNCTION(index_sizes),
                                    LLMKIT_FUNCTION(measure_activation),
                                    LLMKIT_FUNCTION(make_stop_matcher),
                                    LLMKIT_FUNCTION(copy_stop_matcher),
                                    LLMKIT_FUNCTION(feed_stop_matcher),
                                    LLMKIT_FUNCTION(flush_stop_matcher),
                                    LLMKIT_FUNCTION(matched_stop),
                                    LLMKIT_FUNCTION(router_presets),
                                    LLMKIT_FUNCTION(read_generation_config),
                                    LLMKIT_FUNCTION(generation_chain),
                                    LLMKIT_FUNCTION(read_router_config),
                                    LLMKIT_FUNCTION(read_router_tensors),
                                    LLMKIT_FUNCTION(read_tensor),
                                    {}};
  static PyModuleDef definition{
      PyModuleDef_HEAD_INIT, "_native", nullptr, -1, functions, nullptr, nullptr, nullptr, nullptr};
  reference made = owned(PyModule_Create(&definition));
  if (PyModule_AddFunctions(made.get(), operators) != 0) throw python_error();

  std::vector<std::string> names;
  for (const PyMethodDef* each = operators; each->ml_name != nullptr; ++each) names.emplace_back(each->ml_name);

  const reference constants = shared(PyModule_GetDict(made.get()));
  set_item(constants, "operators", names);
  set_item(constants, "version", text_of(LLMKIT_VERSION_MAJOR, ".", LLMKIT_VERSION_MINOR, ".", LLMKIT_VERSION_PATCH));
  set_item(constants, "has_cuda", LLMKIT_TORCH_CUDA != 0);
  set_item(constants, "chain_bytes", sizeof(lk::dynamic_chain));
  set_item(constants, "max_top", lk::max_top);
  set_item(constants, "max_width", lk::max_width);
  set_item(constants, "max_count", lk::max_count);
  set_item(constants, "max_history", lk::max_history);
  return made;
}

}  // namespace
}  // namespace llmkit_torch

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): Python looks for this name
PyMODINIT_FUNC PyInit__native() { return llmkit_torch::guarded(llmkit_torch::make_module); }
