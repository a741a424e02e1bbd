// A `stop_matcher` in a capsule.
#include <llmkit/decode/stop_matcher.hpp>
#include <string>
#include <vector>

#include "functions.hpp"

namespace llmkit_torch {
namespace {

lk::stop_matcher& matcher_in(PyObject* capsule) { return content_of<lk::stop_matcher>(capsule); }

std::string_view bytes_of(const argument& text) {
  if (PyUnicode_Check(text.object)) return utf8_of(text.object);
  if (!PyBytes_Check(text.object)) text.refuse("a str or bytes");
  return {PyBytes_AsString(text.object), static_cast<std::size_t>(PyBytes_Size(text.object))};
}

}  // namespace

reference make_stop_matcher(call& own) {
  const auto [listed, include_stop] = own.reads("stops", "include_stop");
  const reference all = owned(PySequence_Tuple(listed.object));
  std::vector<std::string_view> stops;
  stops.reserve(static_cast<std::size_t>(PyTuple_Size(all.get())));
  for (Py_ssize_t i = 0; i < PyTuple_Size(all.get()); ++i) {
    stops.push_back(bytes_of({&own, PyTuple_GetItem(all.get(), i), "a stop"}));
  }
  return capsule_with(lk::stop_matcher(stops, {.include_stop = include_stop.flag()}));
}

reference copy_stop_matcher(call& own) { return capsule_with(matcher_in(own.reads("matcher")[0].object)); }

reference feed_stop_matcher(call& own) {
  const auto [matcher, piece, may_stop] = own.reads("matcher", "piece", "may_stop");
  return to_python(matcher_in(matcher.object).feed(bytes_of(piece), {.may_stop = may_stop.flag()}));
}

reference flush_stop_matcher(call& own) { return to_python(matcher_in(own.reads("matcher")[0].object).flush()); }
reference matched_stop(call& own) { return to_python(matcher_in(own.reads("matcher")[0].object).matched_stop()); }

}  // namespace llmkit_torch
